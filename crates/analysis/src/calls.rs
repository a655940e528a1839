//! What an API call does, judged by its name. nsys's own `syncType` contradicts itself between releases.

/// The kinds of API call that an analysis tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    /// Launches a kernel or a graph.
    Launch,
    /// Anything else.
    Other,
}

impl CallKind {
    /// The kind of the runtime or driver function with this name.
    pub fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match () {
            () if has(&["LaunchKernel", "LaunchCooperativeKernel", "GraphLaunch", "LaunchGrid", "cudaLaunch_"]) => {
                Self::Launch
            }
            () => Self::Other,
        }
    }
}
