//! How a source tells whoever waits for it how far it is.

/// Receives the progress of long work.
pub trait Progress {
    /// A new stage begins, of `total` units if that is known.
    fn begin(&self, what: &str, total: Option<u64>);
    /// So many more units of the current stage are done.
    fn advance(&self, units: u64);
}

/// Ignores progress.
#[derive(Clone, Copy, Debug)]
pub struct Silent;

impl Progress for Silent {
    fn begin(&self, _what: &str, _total: Option<u64>) {}
    fn advance(&self, _units: u64) {}
}
