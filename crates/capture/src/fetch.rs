//! Brings a capture's files home, and proves that they are whole.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use gpusight_model::Progress;

use crate::link::{Error, Link, Script};
use crate::run::Run;

/// In the order of their worth. An export must also be newer than its report.
const FILES: &str = "report.nsys-rep report.qdrep report.qdstrm report.sqlite telemetry.log";
/// POSIX demands cksum, which a small BusyBox may lack all the same.
const LIST: &str = r#"
cd "$gs_folder" 2>/dev/null || exit 0
gs_tool=cksum
command -v cksum >/dev/null || gs_tool=md5sum
# A job that was killed has left its stream where nsys wrote it.
for gs_file in tmp/*.qdstrm; do
    [ ! -s "$gs_file" ] || [ -e report.qdstrm ] || mv "$gs_file" report.qdstrm || exit 1
done
for gs_file in $gs_files; do
    [ -s "$gs_file" ] || continue
    gs_sum=$($gs_tool <"$gs_file") || exit 1
    echo "file $gs_file $(($(wc -c <"$gs_file"))) $gs_tool $gs_sum"
done
for gs_file in status.* seconds.* full stop terminated ended; do
    [ ! -e "$gs_file" ] || echo "mark $gs_file"
done
tr '\r' '\n' <nsys.log | grep -v '^ *$\|^\[[0-9]/[0-9]\]\|%\]\|^Collecting data\|^Generat\|^Processing' | tail -n 6 | sed 's/^/said /'
"#;

/// How a capture went, as its folder tells.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// The exit status of nsys, which is mostly the program's.
    pub status: Option<u8>,
    /// How long nsys ran.
    pub seconds: u64,
    /// Whether it was stopped since the disk was nearly full.
    pub ran_out_of_room: bool,
    /// Whether it was asked to stop.
    pub was_stopped: bool,
    /// Whether the program got SIGTERM, as it does when the duration is over.
    pub was_terminated: bool,
    /// Whether the job came to its end, and was not killed.
    pub has_ended: bool,
    /// The last words of nsys.
    pub said: Vec<String>,
}

struct Listed<'a> {
    name: &'a str,
    bytes: u64,
    tool: &'a str,
    sum: &'a str,
}

impl Listed<'_> {
    fn is_at(&self, path: &Path) -> Result<bool, Error> {
        if !fs::metadata(path).is_ok_and(|file| file.len() == self.bytes) {
            return Ok(false);
        }
        let script = Script::default().set("tool", self.tool).set("file", path).then(r#"$gs_tool <"$gs_file""#);
        Ok(Link::new(None, false).run(&script)?.split_whitespace().next() == Some(self.sum))
    }
}

impl Run {
    /// A transfer that was cut goes on where it was.
    fn copy(&self, link: &Link, file: &Listed<'_>, home: &Path, progress: &dyn Progress) -> Result<(), Error> {
        let (whole, partial) = (home.join(file.name), home.join(format!(".{}.partial", file.name)));
        for _ in 0..2 {
            let mut copy = File::options().create(true).append(true).open(&partial)?;
            let from = copy.metadata()?.len();
            let script = self.script().set("file", file.name).set("from", (from + 1).to_string());
            let mut running = link.start(&script.then(r#"tail -c "+$gs_from" "$gs_folder/$gs_file""#))?;
            progress.begin("fetching", Some(file.bytes.saturating_sub(from)));
            let mut piece = vec![0; 1 << 18];
            while let read @ 1.. = running.output.read(&mut piece)? {
                copy.write_all(&piece[..read])?;
                progress.advance(read as u64);
            }
            running.finish()?;
            copy.sync_all()?;
            if file.is_at(&partial)? {
                return Ok(fs::rename(&partial, &whole)?);
            }
            fs::remove_file(&partial)?;
        }
        Err(Error::Failed(format!("{} arrived damaged twice", file.name)))
    }

    /// Copies what the ended job has left into `home`. There is no outcome if its folder is gone.
    pub fn fetch(&self, link: &Link, home: &Path, progress: &dyn Progress) -> Result<Option<Outcome>, Error> {
        let list =
            link.run(&self.script().set("files", FILES).then("[ ! -d \"$gs_folder\" ] || echo here").then(LIST))?;
        let mut outcome = Outcome::default();
        for line in list.lines() {
            match line.split([' ', '.']).collect::<Vec<_>>()[..] {
                ["mark", "status", status] => outcome.status = status.parse().ok(),
                ["mark", "seconds", seconds] => outcome.seconds = seconds.parse().unwrap_or(0),
                ["mark", "full"] => outcome.ran_out_of_room = true,
                ["mark", "stop"] => outcome.was_stopped = true,
                ["mark", "terminated"] => outcome.was_terminated = true,
                ["mark", "ended"] => outcome.has_ended = true,
                _ => outcome.said.extend(line.strip_prefix("said ").map(|said| said.trim().into())),
            }
            let words: Vec<_> = line.split_whitespace().collect();
            let Some(&["file", name, bytes, tool, sum]) = words.get(..5) else { continue };
            // The target chooses neither where we write nor what we run.
            let is_sound = FILES.split(' ').any(|known| known == name) && ["cksum", "md5sum"].contains(&tool);
            let bytes = bytes.parse().ok().filter(|_| is_sound);
            let file = Listed { name, bytes: bytes.ok_or(Error::Failed(format!("it lists `{line}`")))?, tool, sum };
            if !file.is_at(&home.join(name))? {
                self.copy(link, &file, home, progress)?;
            }
        }
        Ok((!list.is_empty()).then_some(outcome))
    }
}
