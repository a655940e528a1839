//! Who may ask. Other users of the machine lack the token; other sites in the user's browser have a foreign Origin or,
//! if they point their own name at this machine, a foreign Host.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const MAX_TARGET_BYTES: usize = 8192;

const HEADERS: [(header::HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
];

/// Any port will do, since a tunnel may give the server another.
fn is_loopback(host: &str) -> bool {
    let is_port =
        |port: &str| port.is_empty() || port.strip_prefix(':').is_some_and(|port| port.parse::<u16>().is_ok());
    ["127.0.0.1", "localhost", "[::1]"]
        .iter()
        .any(|name| host.to_ascii_lowercase().strip_prefix(name).is_some_and(is_port))
}

/// In a time that does not tell how much of a guess was right.
fn is_same(given: &str, token: &str) -> bool {
    given.len() == token.len()
        && given.bytes().zip(token.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

fn check(request: &Request, token: &str) -> Result<(), (StatusCode, &'static str)> {
    let all = |name| request.headers().get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
    let query = request.uri().query().unwrap_or_default();
    if query.len() + request.uri().path().len() > MAX_TARGET_BYTES {
        return Err((StatusCode::URI_TOO_LONG, "The address is too long.\n"));
    }
    let hosts: Vec<_> = all(header::HOST).collect();
    let [host] = hosts[..] else { return Err((StatusCode::BAD_REQUEST, "A request needs one Host.\n")) };
    let is_own = |origin: &str| origin.strip_prefix("http://") == Some(host);
    if !is_loopback(host)
        || request.uri().authority().is_some_and(|named| named != host)
        || !all(header::ORIGIN).all(is_own)
    {
        return Err((StatusCode::FORBIDDEN, "gpusight answers only its own page, at 127.0.0.1 or localhost.\n"));
    }
    if !query.split('&').filter_map(|pair| pair.strip_prefix("token=")).take(1).any(|given| is_same(given, token)) {
        return Err((StatusCode::FORBIDDEN, "Open the whole address that gpusight printed, with its token.\n"));
    }
    if all(header::CONTENT_LENGTH).any(|length| length != "0") || all(header::TRANSFER_ENCODING).next().is_some() {
        return Err((StatusCode::PAYLOAD_TOO_LARGE, "No request here has a body.\n"));
    }
    Ok(())
}

pub(crate) async fn guard(State(token): State<String>, request: Request, next: Next) -> Response {
    let mut response = match check(&request, &token) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
