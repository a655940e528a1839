//! Where nsys is installed.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{env, fs};

const PROGRAM: &str = if cfg!(windows) { "nsys.exe" } else { "nsys" };

/// Folders that hold it. A `*` ends a name and stands for any rest of it.
const FOLDERS: &[&str] = if cfg!(windows) { WINDOWS_FOLDERS } else { UNIX_FOLDERS };
const WINDOWS_FOLDERS: &[&str] = &[
    "C:\\/Program Files/NVIDIA Corporation/Nsight Systems*/target-windows-*",
    "C:\\/Program Files/NVIDIA Corporation/Nsight Compute*/host/target-windows-*",
];
const UNIX_FOLDERS: &[&str] = &[
    "/opt/nvidia/nsight-systems*/*/bin",
    "/opt/nvidia/nsight-systems*/*/target-linux-*",
    "/opt/nvidia/nsight_systems",
    "/usr/local/cuda*/nsight-systems*/bin",
    "/usr/local/cuda*/bin",
    "/opt/cuda/nsight_systems/bin",
    "/usr/lib/nsight-systems/bin",
    "/opt/nvidia/hpc_sdk/Linux_*/*/profilers/Nsight_Systems/bin",
    "/opt/nvidia/nsight-compute/*/host/target-linux-*",
    "/usr/local/bin",
    "/Applications/NVIDIA Nsight Systems*/Contents/MacOS",
];

/// The patterns for a shell on Linux, with spaces between them.
pub(crate) fn linux_folders() -> String {
    UNIX_FOLDERS.iter().filter(|folder| !folder.contains(' ')).copied().collect::<Vec<_>>().join(" ")
}

/// What sorts texts by the numbers in them.
pub(crate) fn newest_first(text: &str) -> Reverse<Vec<u64>> {
    Reverse(text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect())
}

/// Every nsys on this machine, in the order to try them: those on the `PATH`, then those in the usual folders.
pub fn installations() -> Vec<PathBuf> {
    let on_path = env::var_os("PATH").map_or(Vec::new(), |path| env::split_paths(&path).collect());
    // A relative entry of the PATH would run a file that merely lies in the current folder.
    let folders = on_path.into_iter().filter(|folder| folder.is_absolute());
    let mut found: Vec<(PathBuf, PathBuf)> = Vec::new();
    for folder in folders.chain(FOLDERS.iter().flat_map(|pattern| expand(Path::new("/"), pattern))) {
        let program = folder.join(PROGRAM);
        match fs::canonicalize(&program) {
            Ok(real) if real.is_file() && found.iter().all(|(_, other)| *other != real) => found.push((program, real)),
            _ => {}
        }
    }
    found.into_iter().map(|(program, _)| program).collect()
}

/// The paths under `root` that match, newest version first.
fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![root.to_owned()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let Some(prefix) = part.strip_suffix('*') else {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let entries = paths.iter().filter_map(|path| fs::read_dir(path).ok()).flatten().flatten();
        paths = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path())
            .collect();
    }
    paths.sort_by_cached_key(|path| (newest_first(&path.to_string_lossy()), path.clone()));
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        let root = tempfile::tempdir().unwrap();
        for folder in ["systems/2024.10.1", "systems-cli/2025.1.1", "systems/2024.9.2", "compute/2026.1"] {
            fs::create_dir_all(root.path().join("opt").join(folder)).unwrap();
        }
        let expected = ["systems-cli/2025.1.1", "systems/2024.10.1", "systems/2024.9.2"];
        assert_eq!(
            expand(root.path(), "/opt/systems*/*/bin"),
            expected.map(|folder| root.path().join("opt").join(folder).join("bin"))
        );
    }
}
