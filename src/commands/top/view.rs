//! Lays the screen out.

use gpusight_model::Unit;
use gpusight_model::live::{BASIC, Basic, GpuSample, Host, Kind, Metric, Reading, Sample};
use gpusight_model::text::printable;
use gpusight_model::units::duration;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph, Row, Table, Wrap};

use super::graph::Graph;
use super::processes;
use super::state::{KEYS, State};
use crate::output::console;

const LEAST_SIZE: [u16; 2] = [60, 16];
const GRAPHS: [(Basic, Color); 6] = [
    (Basic::GpuBusy, Color::Green),
    (Basic::MemoryUsed, Color::Blue),
    (Basic::Power, Color::Yellow),
    (Basic::Temperature, Color::Red),
    (Basic::CoreClock, Color::Cyan),
    (Basic::MemoryBusy, Color::Magenta),
];
/// The top of a temperature's graph, unless it gets hotter.
const HOT_CELSIUS: f64 = 100.0;

fn coloured(colour: Color) -> Style {
    if console::is_plain() { Style::new() } else { Style::new().fg(colour) }
}

fn text(text: &str) -> String {
    printable(text).into()
}

fn shown(found: Option<(&Metric, &Reading)>) -> String {
    found.and_then(|(metric, reading)| Some(text(&metric.show(*reading.as_ref().ok()?)))).unwrap_or("-".into())
}

fn basic(gpu: &GpuSample, basic: Basic) -> Option<(&Metric, &Reading)> {
    gpu.set(BASIC)?.get(basic.name())
}

fn title(state: &State) -> [Line<'static>; 2] {
    let origin = &state.catalog.origin;
    let mut left = vec![Span::from("gpusight").bold()];
    let mut add = |words: String, style: Style| left.extend([Span::from("  "), Span::styled(text(&words), style)]);
    origin.simulated.then(|| add("SIMULATED".into(), coloured(Color::Yellow).reversed()));
    state.place.iter().chain(&origin.replay).for_each(|place| add(place.clone(), Style::new()));
    match (&state.sample, &origin.replay) {
        (Some(sample), Some(_)) => add(format!("at {:.1} s", sample.time_ns as f64 / 1e9), Style::new().dim()),
        _ => add(format!("every {}", duration(state.period_ns)), Style::new().dim()),
    }
    state.is_frozen.then(|| add("FROZEN".into(), Style::new().reversed()));
    state.has_ended.then(|| add("ENDED".into(), Style::new().reversed()));
    let host = |host: Host| shown(state.sample.as_ref().and_then(|sample| sample.host.get(host.name())));
    [
        Line::from(left),
        Line::from(format!(" CPU {}, busiest {}", host(Host::CpuBusy), host(Host::CpuBusiest))).right_aligned(),
    ]
}

fn gpu_table(frame: &mut Frame<'_>, area: Rect, state: &State, sample: &Sample) {
    let cells = |texts: [String; 7]| {
        Row::new(
            texts
                .into_iter()
                .enumerate()
                .map(|(at, text)| if at == 1 { Line::from(text) } else { Line::from(text).right_aligned() }),
        )
    };
    let row = |(at, gpu): (usize, &GpuSample)| {
        let [busy, used, total, power, heat, clock] = [0, 1, 2, 3, 4, 5].map(|at| shown(basic(gpu, Basic::ALL[at])));
        let is_chosen = at == state.gpu && sample.gpus.len() > 1;
        let id = format!("{}{}", if is_chosen { "▸" } else { "" }, gpu.gpu.id);
        // The end of a name tells more than its vendor.
        let name = gpu.gpu.name.strip_prefix("NVIDIA ").filter(|_| area.width < 100).unwrap_or(&gpu.gpu.name);
        let row = cells([id, text(name), busy, format!("{used}/{total}"), power, heat, clock]);
        if is_chosen { row.bold() } else { row }
    };
    let first = (state.gpu + 2).saturating_sub(area.height.into());
    let fitting = usize::from(area.height).saturating_sub(1);
    let name = if fitting < sample.gpus.len() {
        format!("NAME ({fitting} of {}; Tab)", sample.gpus.len())
    } else {
        "NAME".into()
    };
    let header = cells(["GPU", &name, "BUSY", "MEMORY", "POWER", "TEMP", "CLOCK"].map(String::from)).reversed();
    let widths = [Length(3), Fill(1), Length(6), Length(15), Length(7), Length(8), Length(8)];
    frame.render_widget(Table::new(sample.gpus.iter().enumerate().skip(first).map(row), widths).header(header), area);
}

fn graph(state: &State, gpu: &GpuSample, set: &str, metric: &Metric, width: u16, colour: Color) -> Graph {
    let max = metric.max_in(state.period_ns).or((metric.unit == Unit::Celsius).then_some(HOT_CELSIUS));
    Graph::new(state.history.of(Some(gpu.gpu.id), set, &metric.name, width.into()), max, coloured(colour))
}

fn graphs(frame: &mut Frame<'_>, area: Rect, state: &State, gpu: &GpuSample) {
    let [area, rest] = area.layout(&Layout::vertical([Fill(1), Length(1)]));
    let chosen: Vec<_> = GRAPHS.iter().filter_map(|&(own, colour)| Some((basic(gpu, own)?, colour))).collect();
    let across = if area.width >= 120 && chosen.len() > 5 { 3 } else { 2 };
    let rows = area.layout::<2>(&Layout::vertical([Fill(1); 2]));
    let places = rows.into_iter().flat_map(|row| Layout::horizontal(vec![Fill(1); across]).split(row).to_vec());
    for (place, ((metric, reading), colour)) in places.zip(chosen) {
        let inner = Block::bordered().inner(place);
        let graph = graph(state, gpu, BASIC, metric, inner.width, colour);
        let name = Line::from(vec![
            format!(" {} ", metric.name).not_dim(),
            format!("{} ", shown(Some((metric, reading)))).not_dim().bold(),
        ]);
        let mut block = Block::bordered().border_style(Style::new().dim()).title(name);
        match reading {
            Err(reason) if graph.values.iter().all(Option::is_none) => {
                frame.render_widget(
                    Paragraph::new(text(&format!("Unavailable: {reason}."))).wrap(Wrap { trim: true }).dim(),
                    inner,
                );
            }
            _ => {
                block = block.title(Line::from(format!(" of {} ", metric.show(graph.top))).right_aligned());
                frame.render_widget(graph, inner);
            }
        }
        frame.render_widget(block, place);
    }
    let states = [
        ("state", Basic::PState),
        ("mode", Basic::PowerMode),
        ("clocks held by", Basic::ThrottleReasons),
        ("fan", Basic::FanSpeed),
        ("fan", Basic::FanDuty),
    ];
    let known = states.iter().filter_map(|&(name, own)| {
        Some(format!("{name} {}", shown(Some(basic(gpu, own).filter(|found| found.1.is_ok())?))))
    });
    let line = gpu.note.as_ref().map_or_else(
        || Line::from(known.collect::<Vec<_>>().join("   ")),
        |note| Line::styled(text(note), coloured(Color::Yellow)),
    );
    frame.render_widget(line, rest.inner(ratatui::layout::Margin::new(1, 0)));
}

/// Every counter of the chosen set, with the meaning of the chosen one. Returns that one's position.
fn counters(frame: &mut Frame<'_>, area: Rect, state: &State, gpu: &GpuSample) -> usize {
    let Some(set) = gpu.gpu.set(&state.set) else { return 0 };
    let [heading, list, about] = area.layout(&Layout::vertical([Length(1), Fill(1), Length(3)]));
    let mut contexts = gpu.contexts.clone();
    contexts.sort_by(|a, b| b.share.total_cmp(&a.share));
    let contexts =
        contexts.iter().map(|own| format!("{:#x} {:.0}%", own.id, own.share)).reduce(|a, b| format!("{a}, {b}"));
    let aside = match &gpu.note {
        Some(note) => Span::styled(text(note), coloured(Color::Yellow)),
        None => contexts.map_or(text(&set.meaning), |contexts| format!("contexts: {contexts}")).dim(),
    };
    frame.render_widget(Line::from(vec![text(&set.name).bold(), "  ".into(), aside]), heading);
    let chosen = state.row.min(set.metrics.len().saturating_sub(1));
    let reading = |metric: &Metric| gpu.set(&set.name)?.get(&metric.name);
    let width = set
        .metrics
        .iter()
        .map(|metric| metric.name.chars().count())
        .max()
        .unwrap_or(0)
        .min(usize::from(area.width / 2)) as u16;
    for (row, (at, metric)) in
        list.rows().zip(set.metrics.iter().enumerate().skip((chosen + 1).saturating_sub(list.height.into())))
    {
        let [name, value, bars] = row.layout(&Layout::horizontal([Length(width), Length(18), Fill(1)]).spacing(1));
        frame.render_widget(
            Span::styled(text(&metric.name), if at == chosen { Style::new().reversed() } else { Style::new() }),
            name,
        );
        frame.render_widget(Line::from(shown(reading(metric))).right_aligned(), value);
        if matches!(metric.kind, Kind::Level | Kind::Total) {
            frame.render_widget(
                graph(state, gpu, &set.name, metric, bars.width, [Color::Cyan, Color::Blue][at % 2]),
                bars,
            );
        }
    }
    if let Some(metric) = set.metrics.get(chosen) {
        let why = reading(metric)
            .and_then(|found| found.1.as_ref().err())
            .map_or(String::new(), |why| format!("Unavailable: {why}. "));
        let total = if metric.kind == Kind::Total { "The total of each period. " } else { "" };
        frame.render_widget(
            Paragraph::new(text(&format!("{why}{total}{}", metric.meaning))).wrap(Wrap { trim: true }).dim(),
            about,
        );
    }
    chosen
}

/// Returns the first row that shows.
fn overview(frame: &mut Frame<'_>, area: Rect, state: &State, sample: &Sample, gpu: &GpuSample) -> usize {
    let all = processes::sorted(sample, state.sort_by, state.descends);
    let wanted = (all.len().min(100) as u16 + 1).clamp(area.height / 4, area.height * 2 / 5);
    let [above, below] = area.layout(&Layout::vertical([Fill(1), Length(wanted)]));
    graphs(frame, above, state, gpu);
    let first = state.row.min((all.len() + 1).saturating_sub(below.height.into()));
    frame.render_widget(
        processes::table(&all[first.min(all.len())..], state.sort_by, state.descends, coloured(Color::Green).bold()),
        below,
    );
    if let Some(row) = below.rows().nth(1).filter(|_| all.is_empty()) {
        let why = gpu
            .processes
            .as_ref()
            .map_or_else(|why| format!("No list of processes: {why}."), |_| "No visible process uses a GPU.".into());
        frame.render_widget(text(&why).dim(), row);
    }
    first
}

pub fn draw(frame: &mut Frame<'_>, state: &mut State) {
    let (area, [width, height]) = (frame.area(), LEAST_SIZE);
    if area.width < width || area.height < height {
        return frame.render_widget(
            Paragraph::new(format!("top needs {width}×{height} characters; q quits")).wrap(Wrap { trim: true }),
            area,
        );
    }
    let gpu_rows = (state.catalog.gpus.len().min(100) as u16).min(area.height / 5) + 1;
    let [top, table, body, bottom] = area.layout(&Layout::vertical([Length(1), Length(gpu_rows), Fill(1), Length(1)]));
    title(state).into_iter().for_each(|line| frame.render_widget(line, top));
    let hint = format!(
        "q quit  ? keys  c {}  m set  s sort  Tab GPU  +/- rate  Space freeze",
        if state.shows_counters { "graphs" } else { "counters" }
    );
    frame.render_widget(
        state.notice.as_ref().map_or(hint.dim(), |notice| Span::styled(text(&notice.0), coloured(Color::Yellow))),
        bottom,
    );

    let Some((sample, gpu)) = state.sample.as_ref().and_then(|sample| Some((sample, sample.gpus.get(state.gpu)?)))
    else {
        return frame.render_widget("Waiting for the first sample.".dim(), body);
    };
    gpu_table(frame, table, state, sample);
    if state.shows_keys {
        let rows = KEYS.map(|(keys, what)| Row::new([keys.bold(), what.into()]));
        frame.render_widget(Table::new(rows, [Length(14), Fill(1)]).block(Block::bordered().title(" Keys ")), body);
    } else {
        state.row = if state.shows_counters {
            counters(frame, body, state, gpu)
        } else {
            overview(frame, body, state, sample, gpu)
        };
    }
}
