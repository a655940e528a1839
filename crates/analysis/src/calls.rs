//! What an API call does, judged by its name. nsys's own `syncType` contradicts itself between releases.

/// The kinds of API call that an analysis tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CallKind {
    /// Launches a kernel.
    Launch,
    /// Launches a graph.
    GraphLaunch,
    /// Waits for the GPU.
    Synchronise,
    /// Copies, and does not return before earlier work is done.
    BlockingCopy,
    /// Queues a copy. With pageable memory it may block all the same.
    AsyncCopy,
    /// Allocates or pins memory.
    Allocate,
    /// Releases or unpins memory.
    Free,
    /// Loads or compiles code for the GPU.
    LoadCode,
    /// Anything else.
    Other,
}

impl CallKind {
    /// The kind of the runtime or driver function with this name.
    pub fn of(name: &str) -> Self {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match () {
            () if has(&["GraphLaunch"]) => Self::GraphLaunch,
            () if has(&["LaunchKernel", "LaunchCooperativeKernel", "LaunchGrid", "cudaLaunch_"])
                || name == "cudaLaunch" =>
            {
                Self::Launch
            }
            // These build a graph, with names such as `cudaGraphAddMemcpyNode`.
            () if has(&["Graph"]) => Self::Other,
            () if has(&["Synchronize"]) => Self::Synchronise,
            () if has(&["Memcpy"]) && has(&["Async"]) => Self::AsyncCopy,
            () if has(&["Memcpy"]) => Self::BlockingCopy,
            () if has(&["Malloc", "MemAlloc", "HostAlloc", "HostRegister", "MemCreate", "MemMap"]) => Self::Allocate,
            () if has(&["Free", "HostUnregister", "MemRelease", "MemUnmap"]) => Self::Free,
            () if has(&["ModuleLoad", "ModuleUnload", "LibraryLoad", "LibraryUnload", "GetFunction", "cuLink"]) => {
                Self::LoadCode
            }
            () => Self::Other,
        }
    }

    /// Whether it launches a kernel or a graph.
    pub fn launches(self) -> bool {
        matches!(self, Self::Launch | Self::GraphLaunch)
    }
}
