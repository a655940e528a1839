//! Ranks against steps: how late each arrives, and how long its steps are.

use gpusight_analysis::ranks::{Member, Ranks, Straggler};
use gpusight_model::units::duration;

use super::page::{GAP, MARGIN, Page, Swatch, WIDTH, widest};
use crate::axis::count_ticks;
use crate::colour::{Colour, GRID, heat};
use crate::scene::{Align, Rect, Scene, Style, snap};

/// Rows are this high while they fit a panel, and then share it; from so many on, neighbours share a row.
const ROW_HEIGHT: f32 = 18.0;
const PANEL_HEIGHT: f32 = 512.0;
const MOST_COLUMNS: usize = 500;
const SHADES: usize = 32;

type Values = for<'a> fn(&'a Member) -> &'a [Option<i64>];

/// `None` for a job without steps and without matched collectives.
pub fn ranks(job: &Ranks, name: &str) -> Option<Scene> {
    job.columns.first()?;
    let noun = if job.has_steps { "step" } else { "collective" };
    let mut page = Page::new("Ranks", name);
    page.caption(&format!("A row for each rank and a column for each {noun}; where a cell has several, the largest."));
    let panels: [(&str, &str, Values); 2] = [
        (
            "Arriving late",
            "by how much it comes to collectives after most ranks; a dark row holds the others up",
            |member| &member.late_by_column,
        ),
        ("Length of the step", "ranks that wait for each other have steps of one length", |member| {
            &member.step_by_column
        }),
    ];
    for (at, (heading, note, values)) in panels.into_iter().enumerate() {
        let all = job.members.iter().flat_map(values).flatten().copied();
        if let Some((least, most)) = all.clone().min().zip(all.max()) {
            page.heading(heading, note);
            // A step's length is shaded over a tenth at least, so that noise stays pale.
            let range = if at == 0 { [0, most.max(1000)] } else { [least, most.max(least + least / 10 + 1)] };
            panel(&mut page, job, values, range, noun);
        }
    }
    Some(page.finish())
}

fn panel(page: &mut Page, job: &Ranks, values: Values, [least, most]: [i64; 2], noun: &str) {
    let (members, count) = (&job.members, job.columns.len());
    let left = MARGIN + GAP + widest(Style::SMALL, members.iter().map(|member| &member.name));
    let area = page.take(left, WIDTH - MARGIN, (ROW_HEIGHT * members.len() as f32).min(PANEL_HEIGHT));
    let (rows, columns) = (members.len().min(PANEL_HEIGHT as usize), count.min(MOST_COLUMNS));
    let (x, y) = (
        |column: usize| snap(area.x + area.width * column as f32 / columns as f32),
        |row: usize| snap(area.y + area.height * row as f32 / rows as f32),
    );
    let shade = |step: usize| heat(step as f64 / (SHADES - 1) as f64);
    let seam = if area.width / columns as f32 >= 8.0 && area.height / rows as f32 >= 8.0 { 1.0 } else { 0.0 };
    let mut cells: Vec<(Colour, Rect)> = Vec::new();
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let within = members[row * members.len() / rows..(row + 1) * members.len() / rows].iter();
        let value = within
            .flat_map(|member| &values(member)[column * count / columns..(column + 1) * count / columns])
            .flatten()
            .max();
        let colour = value.map_or(GRID, |ns| {
            shade(((ns - least) as f64 / (most - least) as f64 * (SHADES - 1) as f64).round() as usize)
        });
        match cells.last_mut() {
            Some(last) if seam == 0.0 && column > 0 && last.0 == colour => last.1.width = x(column + 1) - last.1.x,
            _ => cells.push((
                colour,
                Rect::new(x(column), y(row), x(column + 1) - x(column) - seam, y(row + 1) - y(row) - seam),
            )),
        }
    }
    cells.sort_by_key(|cell| cell.0);
    let has_empty = cells.iter().any(|cell| cell.0 == GRID);
    cells.into_iter().for_each(|(colour, cell)| page.scene.rect(cell, colour));

    // The stragglers' labels come first, and others go where there is room.
    let (every, mut taken) = ((14.0 * members.len() as f32 / area.height).ceil().max(1.0) as usize, Vec::<f32>::new());
    let stragglers = job
        .stragglers
        .iter()
        .flat_map(Straggler::members)
        .map(|at| (at, Style { size: Style::SMALL.size, ..Style::LABEL }));
    for (at, style) in
        stragglers.chain((0..members.len()).step_by(every.next_power_of_two()).map(|at| (at, Style::SMALL)))
    {
        let middle = area.y + area.height * (at as f32 + 0.5) / members.len() as f32;
        if taken.iter().all(|other| (other - middle).abs() >= 12.0) {
            page.scene.text(area.x - 8.0, middle, Align::Right, style, &members[at].name);
            taken.push(middle);
        }
    }
    page.x_axis(Rect { y: area.bottom(), height: 0.0, ..area }, &count_ticks(count, 12));
    page.axis_title(area, &format!("{noun}, counted from 1"));
    let line = page.take(0.0, 0.0, 16.0).y;
    let start = left
        + 6.0
        + page
            .scene
            .text(left, line, Align::Left, Style::NOTE, &if least == 0 { "0".into() } else { duration(least) })
            .round();
    (0..SHADES)
        .for_each(|step| page.scene.rect(Rect::new(start + 5.0 * step as f32, line - 5.0, 5.0, 10.0), shade(step)));
    let end = start + 5.0 * SHADES as f32 + 6.0;
    let end = end + page.scene.text(end, line, Align::Left, Style::NOTE, &duration(most)) + 24.0;
    if has_empty {
        page.key(end.round(), line, Swatch::Box(GRID), "none here");
    }
}
