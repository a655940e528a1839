//! The HTTP servers of `view` and `serve`, and the client of the second. No route reads a file or runs a command.
//!
//! `/metrics` and `/api/v1/` are a promise to users; the routes under `/ui/` are internal.

pub mod api;
mod guard;
mod live;
mod remote;
mod viewer;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use gpusight_render::web::Viewer;

use self::guard::Access;
pub use self::live::{Hub, LEAST_PERIOD_NS};
pub use self::remote::{Address, Remote};

/// The kernel would let megabytes queue for a client that is slow, and that client would see the past.
const STREAM_BUFFER_BYTES: usize = 64 * 1024;

/// A server that listens, and does not yet answer.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<String>,
}

/// A secret that nobody can guess.
pub fn new_token() -> io::Result<String> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(secret)))
}

impl Server {
    /// Port 0 is any that is free. Beyond loopback there is always a token: a new one, if none is given.
    pub fn bind(address: SocketAddr, token: Option<String>) -> io::Result<Self> {
        let token = if token.is_none() && !address.ip().is_loopback() { Some(new_token()?) } else { token };
        let listener = TcpListener::bind(address)?;
        Ok(Self { address: listener.local_addr()?, listener, token })
    }

    /// The port that it has.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The address of the page, with any token that a browser needs.
    pub fn url(&self) -> String {
        let ip = Some(self.address.ip()).filter(|ip| !ip.is_unspecified()).unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
        let query = self.token.as_ref().map_or(String::new(), |token| format!("?token={}", remote::encoded(token)));
        format!("http://{}/{query}", SocketAddr::new(ip, self.port()))
    }

    /// Shows these traces until the process ends.
    pub fn view(self, viewers: &'static [Viewer<'static>]) -> io::Result<()> {
        self.run(viewer::router(viewers), None)
    }

    /// Serves the samples of this hub until the process ends.
    pub fn serve(self, hub: Arc<Hub>) -> io::Result<()> {
        let router = live::router(hub, self.token.is_some());
        self.run(router, Some(STREAM_BUFFER_BYTES))
    }

    fn run(self, router: Router, buffer_bytes: Option<usize>) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
        let access = Arc::new(Access { token: self.token, is_loopback: self.address.ip().is_loopback() });
        let router = router.layer(axum::middleware::from_fn_with_state(access, guard::guard));
        runtime.block_on(async {
            use axum::serve::ListenerExt;
            let tune = move |stream: &mut tokio::net::TcpStream| {
                // An answer's last packet must not wait for the acknowledgement of those before it.
                let _ = stream.set_nodelay(true);
                let _ = buffer_bytes.map(|bytes| socket2::SockRef::from(&*stream).set_send_buffer_size(bytes));
            };
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?.tap_io(tune), router).await
        })
    }
}
