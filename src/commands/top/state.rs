//! What `top` shows, and the keys that change it.

use std::sync::Arc;

use gpusight_model::live::{BASIC, Catalog, Gpu, SECOND, Sample, Wish};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::history::History;
use super::processes::SortBy;

const PERIODS_MS: [i64; 9] = [20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000];
const PAGE: usize = 10;

pub const KEYS: [(&str, &str); 11] = [
    ("Tab ← →", "Choose a GPU"),
    ("c", "Show all counters of the set, with their meanings, or the graphs again"),
    ("m M", "Choose the next set, or the one before"),
    ("↑ ↓ PgUp PgDn", "Move through the processes or the counters"),
    ("s", "Sort the processes by the next column"),
    ("r", "Reverse their order"),
    ("+ -", "Sample more or less often"),
    ("Space", "Freeze the screen, or let it go on"),
    ("Ctrl-Z", "Suspend"),
    ("?", "This list"),
    ("q Ctrl-C", "Quit"),
];

pub enum Action {
    None,
    Suspend,
    Quit,
}

pub struct State {
    pub catalog: Arc<Catalog>,
    /// The server, if there is one.
    pub place: Option<String>,
    pub sample: Option<Sample>,
    pub history: History,
    /// The last notice, with the time of its sample.
    pub notice: Option<(String, i64)>,
    pub period_ns: i64,
    /// The position of the chosen GPU, and the name of the chosen set.
    pub gpu: usize,
    pub set: String,
    pub shows_counters: bool,
    pub shows_keys: bool,
    /// The first process that shows, or the chosen counter.
    pub row: usize,
    pub sort_by: SortBy,
    pub descends: bool,
    pub is_frozen: bool,
    pub has_ended: bool,
}

impl State {
    pub fn new(catalog: Arc<Catalog>, place: Option<String>, period_ns: i64, set: Option<String>) -> Self {
        let gpu =
            catalog.gpus.iter().position(|gpu| set.as_ref().is_none_or(|set| gpu.set(set).is_some())).unwrap_or(0);
        Self {
            catalog,
            place,
            sample: None,
            history: History::default(),
            notice: None,
            period_ns,
            gpu,
            shows_counters: set.is_some(),
            set: set.unwrap_or(BASIC.into()),
            shows_keys: false,
            row: 0,
            sort_by: SortBy::Busy,
            descends: true,
            is_frozen: false,
            has_ended: false,
        }
    }

    pub fn wish(&self) -> Wish {
        Wish { period_ns: self.period_ns, sets: vec![self.set.clone()], ..Wish::default() }
    }

    pub fn chosen_gpu(&self) -> Option<&Arc<Gpu>> {
        self.catalog.gpus.get(self.gpu)
    }

    pub fn add(&mut self, sample: Sample) {
        if self.is_frozen {
            return;
        }
        self.notice.take_if(|(_, time)| sample.time_ns - *time > 10 * SECOND);
        self.notice = sample.notices.last().map(|notice| (notice.clone(), sample.time_ns)).or(self.notice.take());
        self.history.add(&sample);
        self.catalog = sample.catalog.clone();
        self.gpu = self.gpu.min(self.catalog.gpus.len().saturating_sub(1));
        self.sample = Some(sample);
    }

    fn turn_gpu(&mut self, step: isize) {
        self.gpu = (self.gpu as isize + step).rem_euclid(self.catalog.gpus.len().max(1) as isize) as usize;
        if self.chosen_gpu().is_some_and(|gpu| gpu.set(&self.set).is_none()) {
            self.set = BASIC.into();
        }
    }

    fn turn_set(&mut self, step: isize) {
        let Some(sets) = self.chosen_gpu().map(|gpu| &gpu.sets).filter(|sets| !sets.is_empty()) else { return };
        let at = sets.iter().position(|set| set.name == self.set).unwrap_or(0) as isize;
        self.set = sets[(at + step).rem_euclid(sets.len() as isize) as usize].name.clone();
        (self.shows_counters, self.row) = (true, 0);
    }

    /// A graph has a column for each sample, so those of another period would stretch its time.
    fn set_period(&mut self, period_ns: Option<i64>) {
        if let Some(period_ns) = period_ns {
            (self.period_ns, self.history) = (period_ns, History::default());
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Action {
        let mut periods = PERIODS_MS.map(|ms| ms * 1_000_000).into_iter();
        let showed_keys = std::mem::take(&mut self.shows_keys);
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('c' | '\\' | '4'), true) | (KeyCode::Char('q' | 'Q') | KeyCode::F(10), _) => {
                return Action::Quit;
            }
            (KeyCode::Char('z'), true) => return Action::Suspend,
            _ if showed_keys => {}
            (KeyCode::Char('?' | 'h') | KeyCode::F(1), _) => self.shows_keys = true,
            (KeyCode::Tab | KeyCode::Right, _) => self.turn_gpu(1),
            (KeyCode::BackTab | KeyCode::Left, _) => self.turn_gpu(-1),
            (KeyCode::Char('c'), _) => (self.shows_counters, self.row) = (!self.shows_counters, 0),
            (KeyCode::Esc, _) => (self.shows_counters, self.row) = (false, 0),
            (KeyCode::Char('m'), _) => self.turn_set(1),
            (KeyCode::Char('M'), _) => self.turn_set(-1),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.row += 1,
            (KeyCode::Up | KeyCode::Char('k'), _) => self.row = self.row.saturating_sub(1),
            (KeyCode::PageDown, _) => self.row += PAGE,
            (KeyCode::PageUp, _) => self.row = self.row.saturating_sub(PAGE),
            (KeyCode::Char('s'), _) => {
                self.sort_by = SortBy::ALL[(self.sort_by as usize + 1) % SortBy::ALL.len()];
                self.descends = self.sort_by.descends();
            }
            (KeyCode::Char('r'), _) => self.descends = !self.descends,
            (KeyCode::Char('+' | '='), _) => self.set_period(periods.rfind(|&period| period < self.period_ns)),
            (KeyCode::Char('-'), _) => self.set_period(periods.find(|&period| period > self.period_ns)),
            (KeyCode::Char(' '), _) => {
                self.is_frozen = !self.is_frozen;
                // What was not taken meanwhile shows as a gap.
                self.sample
                    .iter()
                    .filter(|_| !self.is_frozen)
                    .for_each(|last| self.history.add(&last.gap_after(String::new())));
            }
            _ => {}
        }
        Action::None
    }
}
