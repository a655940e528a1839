//! A GET whose answer may never end.
//!
//! It is HTTP/1.0, in which a body is plain bytes until the connection closes. The blocking client libraries time out
//! whole answers, and a stream needs a limit on each silence.

use std::fmt;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use gpusight_model::text::truncate;

const CONNECT_PATIENCE: Duration = Duration::from_secs(3);
/// The server says something every two seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(6);
/// A wait for the server ends so often, to see whether it is still wanted.
const SLICE: Duration = Duration::from_millis(100);
/// Far more than the catalog of a machine with many GPUs.
const MAX_LINE_BYTES: usize = 64 << 20;

/// `text` as a value in a URL.
pub(crate) fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// Where a server is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The port.
    pub port: u16,
}

impl Address {
    /// The port that `serve` has unless it is told another, as gputop did.
    pub const USUAL_PORT: u16 = 7890;

    /// Reads `HOST` or `HOST:PORT`, also as a URL. `port` counts if it is given.
    pub fn parse(text: &str, port: Option<u16>) -> Result<Self, &'static str> {
        let text = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
        let (host, own) =
            match text.rsplit_once(':').filter(|_| text.parse::<IpAddr>().is_err() && !text.ends_with(']')) {
                Some((host, own)) => {
                    (host, Some(own.parse().map_err(|_| "give a host's name or address, and perhaps :PORT")?))
                }
                None => (text, None),
            };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        let address = Self { host: host.into(), port: port.or(own).unwrap_or(Self::USUAL_PORT) };
        (is_name || host.parse::<IpAddr>().is_ok()).then_some(address).ok_or("that is no host's name or address")
    }

    /// Whether it is this machine.
    pub fn is_loopback(&self) -> bool {
        self.host.eq_ignore_ascii_case("localhost") || self.host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("{0}; is `gpusight serve` running there, and listening on that address?")]
    Unreachable(#[from] io::Error),
    #[error("it wants its token; give that with --token-file or GPUSIGHT_TOKEN")]
    Token,
    #[error("it answers with status {0}: {1}")]
    Refused(u16, String),
    #[error("it does not answer as `gpusight serve` does")]
    Foreign,
    #[error("it has come back with another GPU as number {0}, whose readings would be taken for the first one's")]
    OtherGpu(u32),
}

/// The body of an answer.
pub(super) struct Lines {
    reader: BufReader<TcpStream>,
    partial: Vec<u8>,
    heard: Instant,
}

impl Lines {
    /// `target` is already encoded. It waits only as long as the answer `is_wanted`.
    pub fn get(
        address: &Address,
        token: Option<&str>,
        target: &str,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Self, Error> {
        let mut tries = (&*address.host, address.port)
            .to_socket_addrs()?
            .map(|to| TcpStream::connect_timeout(&to, CONNECT_PATIENCE));
        let first = tries.next().unwrap_or(Err(ErrorKind::NotFound.into()));
        let mut stream = first.or_else(|error| tries.find_map(Result::ok).ok_or(error))?;
        stream.set_read_timeout(Some(SLICE))?;
        let token = token.map_or(String::new(), |token| format!("Authorization: Bearer {token}\r\n"));
        stream.write_all(format!("GET {target} HTTP/1.0\r\nHost: {address}\r\n{token}\r\n").as_bytes())?;

        let mut lines = Self { reader: BufReader::new(stream), partial: Vec::new(), heard: Instant::now() };
        let status = lines
            .wait(is_wanted)?
            .strip_prefix("HTTP/")
            .and_then(|line| line.split(' ').nth(1)?.parse().ok())
            .ok_or(Error::Foreign)?;
        while !lines.wait(is_wanted)?.is_empty() {}
        match status {
            200 => Ok(lines),
            401 => Err(Error::Token),
            _ => Err(Error::Refused(status, truncate(&lines.wait(is_wanted).unwrap_or_default(), 200).into())),
        }
    }

    /// The next line, unless none comes within a moment.
    pub fn poll(&mut self) -> io::Result<Option<String>> {
        let room = MAX_LINE_BYTES.saturating_sub(self.partial.len()) as u64;
        match self.reader.by_ref().take(room).read_until(b'\n', &mut self.partial) {
            Ok(_) if self.partial.ends_with(b"\n") => {
                self.heard = Instant::now();
                Ok(Some(String::from_utf8_lossy(std::mem::take(&mut self.partial).trim_ascii_end()).into()))
            }
            Ok(_) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
            Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => Err(error),
            Err(_) if self.heard.elapsed() > LONGEST_SILENCE => {
                Err(io::Error::new(ErrorKind::TimedOut, "the server is silent"))
            }
            Err(_) => Ok(None),
        }
    }

    pub fn wait(&mut self, is_wanted: &dyn Fn() -> bool) -> io::Result<String> {
        loop {
            if !is_wanted() {
                return Err(ErrorKind::Interrupted.into());
            }
            if let Some(line) = self.poll()? {
                return Ok(line);
            }
        }
    }
}
