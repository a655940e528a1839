//! Copies and memsets: when they ran, and how fast for their size.

use std::collections::{BTreeMap, BTreeSet};

use gpusight_analysis::Gpu;
use gpusight_analysis::transfers::{Route, Traffic, bandwidth, traffic};
use gpusight_model::units::{bytes, count, duration};
use gpusight_model::{Direction, HostMemory, Id, Interval, PixelRow};

use super::page::{GAP, MARGIN, Page, Swatch, WIDTH, across, widest};
use super::{Subject, bars};
use crate::axis::{BYTE_UNITS, LogScale, RATE_UNITS};
use crate::colour::{BAND, BLUE, Colour, MUTED, ORANGE, hex};
use crate::scene::{Align, Marker, Rect, Scene, Style};

const ROW_HEIGHT: f32 = 24.0;
const ROW_GAP: f32 = 7.0;
const COLUMNS: [&str; 4] = ["count", "size", "time", "bandwidth"];
const COLUMN_WIDTH: f32 = 74.0;
const SCATTER_HEIGHT: f32 = 300.0;

/// Pageable copies are crosses in warm colours.
fn look(route: Route) -> (Marker, Colour) {
    let Route::Copy(direction, host) = route else { return (Marker::Dot(2.5), MUTED) };
    let pageable = host == Some(HostMemory::Pageable);
    let colour = match direction {
        Direction::HostToDevice if pageable => ORANGE,
        Direction::DeviceToHost if pageable => hex(0xb3203a),
        Direction::HostToDevice => BLUE,
        Direction::DeviceToHost => hex(0x0f9aa8),
        Direction::DeviceToDevice => hex(0x7a4fb5),
        Direction::PeerToPeer => hex(0x2f8f3e),
        Direction::UnifiedHostToDevice => hex(0xc2479b),
        Direction::UnifiedDeviceToHost => hex(0x9a8508),
        Direction::UnifiedDeviceToDevice => hex(0x4d5d1a),
        Direction::HostToHost => hex(0x85552f),
        Direction::Unknown => hex(0x222222),
    };
    (if pageable { Marker::Cross(3.5) } else { Marker::Dot(2.5) }, colour)
}

/// A row for each route of each GPU, and under them every transfer's bandwidth against its size.
pub(super) fn memops(subject: &Subject<'_>) -> Option<Scene> {
    let gpus = subject.gpus.iter().map(|(gpu, _)| (gpu, traffic(gpu)));
    let gpus: Vec<_> = gpus.filter(|(_, routes)| !routes.is_empty()).collect();
    let routes: BTreeSet<Route> = gpus.iter().flat_map(|(_, routes)| routes.keys().copied()).collect();
    routes.first()?;
    let window = subject.window(subject.trace.work.extent()?);
    let left = MARGIN + widest(Style::LABEL, routes.iter().map(|route| route.phrase())).max(64.0) + GAP;
    let right = WIDTH - MARGIN - COLUMNS.len() as f32 * COLUMN_WIDTH - GAP;

    let mut page = Page::new("Copies and memsets", subject.name);
    page.caption("Bar height: the share of that pixel's time in which memory was being copied or set.");
    let mut points = BTreeMap::new();
    for (gpu, routes) in &gpus {
        page.heading(&gpu.device.title(), "");
        over_time(&mut page, gpu, routes, window, (left, right), &mut points);
    }
    scatter(&mut page, &points, (left, right));
    Some(page.finish())
}

/// Draws the rows of one GPU, and adds the size and bandwidth of its transfers to `points`.
fn over_time(
    page: &mut Page,
    gpu: &Gpu<'_>,
    routes: &BTreeMap<Route, Traffic>,
    window: Interval,
    (left, right): (f32, f32),
    points: &mut BTreeMap<Route, Vec<[f32; 2]>>,
) {
    let mut pixels: BTreeMap<_, _> =
        routes.keys().map(|&route| (route, PixelRow::new(window, (right - left) as usize))).collect();
    let ops = gpu.trace.ops.map(|op| Route::of(op.kind).zip(op.kind.bytes()));
    for event in gpu.work() {
        let Some((route, bytes)) = ops[event.what.index()] else { continue };
        pixels.entry(route).and_modify(|row| row.add(event.time, 0.0));
        if let Some(rate) = bandwidth(bytes as f64, event.time.duration()).filter(|_| bytes > 0) {
            points.entry(route).or_default().push([bytes as f32, rate as f32]);
        }
    }

    let column_x = |column: usize| right + GAP + (column + 1) as f32 * COLUMN_WIDTH;
    for (column, name) in COLUMNS.iter().enumerate() {
        page.scene.text(column_x(column), page.y - 10.0, Align::Right, Style::SMALL, name);
    }
    let all = page.take(left, right, routes.len() as f32 * (ROW_HEIGHT + ROW_GAP) - 3.0);
    let row_area =
        |position: usize| Rect { y: all.y + position as f32 * (ROW_HEIGHT + ROW_GAP), height: ROW_HEIGHT, ..all };
    (0..routes.len()).for_each(|position| page.scene.rect(row_area(position), BAND));
    page.time_axis(all, window);
    for (position, (&route, traffic)) in routes.iter().enumerate() {
        let area = row_area(position);
        page.scene.text(left - GAP, area.middle(), Align::Right, Style::LABEL, &route.phrase());
        bars::draw(&mut page.scene, area, pixels[&route].pixels(), |_| look(route).1);
        let bandwidth = traffic.bandwidth().map_or("–".into(), |rate| bytes(rate) + "/s");
        for (column, cell) in
            [count(traffic.count), bytes(traffic.bytes), duration(traffic.total_ns), bandwidth].iter().enumerate()
        {
            page.scene.text(column_x(column), area.middle(), Align::Right, Style::LABEL, cell);
        }
    }
}

fn scatter(page: &mut Page, points: &BTreeMap<Route, Vec<[f32; 2]>>, (left, right): (f32, f32)) {
    let scale = |axis: usize| {
        let values = || points.values().flatten().map(|point| point[axis]);
        Some(LogScale::around(values().reduce(f32::min)?.into(), values().reduce(f32::max)?.into()))
    };
    let (Some(sizes), Some(rates)) = (scale(0), scale(1)) else { return };
    page.heading("Bandwidth against size", "one mark for each transfer; both axes are logarithmic");
    let area = page.take(left, right, SCATTER_HEIGHT.max(22.0 * points.len() as f32));
    page.y_axis(area, &rates.ticks(9, RATE_UNITS));
    page.x_axis(area, &sizes.ticks((area.width / 60.0) as usize, BYTE_UNITS));

    let mut series = Vec::new();
    for (position, (&route, points)) in points.iter().enumerate() {
        let (marker, colour) = look(route);
        page.key(
            right + 2.0 * GAP,
            area.y + 10.0 + 22.0 * position as f32,
            Swatch::Marker(marker, colour),
            &route.phrase(),
        );
        // Marks that would nearly cover each other are drawn once.
        let mut cells = rustc_hash::FxHashSet::default();
        let centres = points.iter().map(|&[size, rate]| {
            [
                across(area, sizes.position(size.into())),
                area.bottom() - area.height * rates.position(rate.into()) as f32,
            ]
        });
        let centres: Vec<_> =
            centres.filter(|centre| cells.insert(centre.map(|length| (length / 2.0) as u32))).collect();
        series.push((marker, centres, colour));
    }
    // The fewer the marks of a route, the more easily others would hide them.
    series.sort_by_key(|(_, centres, _)| std::cmp::Reverse(centres.len()));
    series.into_iter().for_each(|(marker, centres, colour)| page.scene.markers(marker, centres, colour));
}
