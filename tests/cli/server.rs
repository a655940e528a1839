//! What `gpusight view` answers, and whom. The page itself is tested in a browser.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::sample;
use crate::support::{BINARY, Sandbox, list, number};

struct Server {
    process: Child,
    host: String,
    /// `token=…`.
    token: String,
}

impl Server {
    fn start(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.program(BINARY);
        let mut process =
            command.args(["view", "t", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let (host, token) = url.trim().strip_prefix("http://").unwrap().split_once("/?").unwrap();
        assert!(host.starts_with("127.0.0.1:"));
        Self { process, host: host.into(), token: token.into() }
    }

    /// The status and the body. The server may hang up on an oversized request before it has all been sent.
    fn send(&self, request: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let _ = stream.write_all(request.as_bytes());
        let mut answer = Vec::new();
        let _ = stream.read_to_end(&mut answer);
        let answer = String::from_utf8(answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    /// `HOST` and `TOKEN` stand for the right ones.
    fn ask(&self, start: &str, headers: &str) -> (u16, String) {
        let request = format!("{start} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n");
        self.send(&request.replace("HOST", &self.host).replace("TOKEN", &self.token))
    }

    fn json(&self, route: &str) -> serde_json::Value {
        serde_json::from_str(&self.ask(&format!("GET /ui/{route}&TOKEN"), "Host: HOST").1).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn only_its_own_page_with_the_token_gets_in() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    let (server, other) = (Server::start(&sandbox), Server::start(&sandbox));
    for route in ["/", "/ui/opening"] {
        for (query, headers, status) in [
            ("TOKEN", "Host: HOST", 200),
            ("TOKEN", "Host: localhost:9000\r\nOrigin: http://localhost:9000", 200),
            ("", "Host: HOST", 401),
            ("token=", "Host: HOST", 401),
            ("TOKEN0", "Host: HOST", 401),
            (&other.token, "Host: HOST", 401),
            ("TOKEN", "Host: other.invalid", 403),
            ("TOKEN", "Host: localhost.other.invalid", 403),
            ("TOKEN", "Host: HOST\r\nOrigin: http://other.invalid", 403),
            ("TOKEN", "Host: HOST\r\nOrigin: http://127.0.0.1:1", 403),
            ("TOKEN", "Host: HOST\r\nOrigin: null", 403),
            ("TOKEN", "Accept: */*", 400),
        ] {
            let (found, body) = server.ask(&format!("GET {route}?{query}"), headers);
            assert_eq!(found, status, "{route}?{query} {headers}");
            assert_eq!(body.len() > 200, status == 200);
        }
    }
}

#[test]
fn bad_requests_get_a_4xx_and_stop_nothing() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    let server = Server::start(&sandbox);
    let window = "GET /ui/window?TOKEN&from=0&to=9";
    for start in [
        "GET /t.sqlite?TOKEN",
        "GET /ui/../t.sqlite?TOKEN",
        "GET /ui/%2e%2e/t.sqlite?TOKEN",
        "GET /ui/opening?TOKEN&trace=t.sqlite",
        "GET /ui/opening?TOKEN&trace=1",
        "GET /ui/kind?TOKEN&kind=99999",
        "GET /ui/sums?TOKEN&from=5&to=1",
        "GET /ui/search?TOKEN&text=%ff",
        "POST /?TOKEN",
        window,
        &format!("{window}&pixels=0"),
        &format!("{window}&pixels=4000000000"),
        &format!("{window}&pixels=9&lanes=99"),
        &format!("{window}&pixels=9&series=-1"),
        &format!("{window}&pixels=9&lanes={}", "0,".repeat(1000)),
        &format!("GET /?TOKEN&{}", "a".repeat(20_000)),
        &format!("GET /?TOKEN&{}", "a".repeat(100_000)),
        "NOT HTTP AT ALL",
    ] {
        assert_eq!(server.ask(start, "Host: HOST").0 / 100, 4, "{start:.80}");
    }
    for header in ["Content-Length: 1000000000000", "Transfer-Encoding: chunked", &"X: y\r\n".repeat(500), "no colon"] {
        assert_eq!(
            server.ask("GET /?TOKEN", &format!("Host: HOST\r\n{}", header.trim_end())).0 / 100,
            4,
            "{header:.80}"
        );
    }
    let (least, most) = (i64::MIN, i64::MAX);
    for (from, to) in [(least, most), (most, most), (least, least)] {
        let times = format!("from={from}&to={to}");
        assert!(server.json(&format!("window?{times}&pixels=1&lanes=0&series=0")).is_object());
        assert!(server.json(&format!("sums?{times}")).is_object());
        assert!(server.json(&format!("search?{times}&text=w&lane=4294967295")).is_object());
    }
}

#[test]
fn a_window_has_every_span_in_at_most_an_item_or_two_for_each_pixel() {
    let sandbox = Sandbox::with(|script| sample(script, 20_000));
    let server = Server::start(&sandbox);
    let lanes = server.json("window?from=0&to=300000000&pixels=100&lanes=0")["lanes"].clone();
    let sum = |key: &str| list(&lanes[0][key]).iter().map(number).sum::<i64>();
    assert_eq!((sum("count"), sum("busy")), (20_000, 20_000 * 10_000));
    assert!(list(&lanes[0]["count"]).len() <= 100);
}

#[test]
fn a_port_that_is_taken_and_a_bad_trace_are_errors() {
    let sandbox = Sandbox::with(|script| sample(script, 7));
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    sandbox
        .run(&format!("view t --port {}", taken.local_addr().unwrap().port()))
        .fails_with(&["cannot listen", "--port"]);
    sandbox.run("view absent --port 0").fails_with(&["no such file"]);
}
