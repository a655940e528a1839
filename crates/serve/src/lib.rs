//! The viewer's HTTP server. Its routes under `/ui/` are internal, and it reads no file.

mod guard;
mod routes;

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use gpusight_render::web::Viewer;

/// A server that listens on loopback, and does not yet answer.
pub struct Server {
    listener: TcpListener,
    token: String,
}

impl Server {
    /// Port 0 is any that is free.
    pub fn bind(port: u16) -> io::Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
        let token = format!("{:032x}", u128::from_ne_bytes(secret));
        Ok(Self { listener: TcpListener::bind((Ipv4Addr::LOCALHOST, port))?, token })
    }

    /// The port that it has.
    pub fn port(&self) -> io::Result<u16> {
        Ok(self.listener.local_addr()?.port())
    }

    /// The address of the page, with the token that lets a browser in.
    pub fn url(&self) -> io::Result<String> {
        Ok(format!("http://127.0.0.1:{}/?token={}", self.port()?, self.token))
    }

    /// Answers until the process ends.
    pub fn run(self, viewers: &'static [Viewer<'static>]) -> io::Result<()> {
        self.listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
        let router = routes::router(viewers).layer(axum::middleware::from_fn_with_state(self.token, guard::guard));
        runtime.block_on(async {
            use axum::serve::ListenerExt;
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            // An answer's last packet must not wait for the acknowledgement of those before it.
            axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await
        })
    }
}
