//! Who may ask. Other users of the machine or the network lack the token; other sites in the user's browser have a
//! foreign Origin or, if they point their own name at this machine, a foreign Host.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Address;

const MAX_TARGET_BYTES: usize = 8192;

const HEADERS: [(header::HeaderName, &str); 4] = [
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
];

/// What a request must show.
pub(crate) struct Access {
    pub token: Option<String>,
    /// Whether the server listens on loopback only. Otherwise it cannot know by which names it is reached.
    pub is_loopback: bool,
}

/// In a time that does not tell how much of a guess was right.
fn is_same(given: &str, token: &str) -> bool {
    given.len() == token.len()
        && given.bytes().zip(token.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

fn check(request: &Request, access: &Access) -> Result<(), (StatusCode, &'static str)> {
    let all = |name| request.headers().get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
    let query = request.uri().query().unwrap_or_default();
    if query.len() + request.uri().path().len() > MAX_TARGET_BYTES {
        return Err((StatusCode::URI_TOO_LONG, "The address is too long.\n"));
    }
    let hosts: Vec<_> = all(header::HOST).collect();
    let [host] = hosts[..] else { return Err((StatusCode::BAD_REQUEST, "A request needs one Host.\n")) };
    // Any port will do, since a tunnel may give the server another; and https, since a proxy may add it.
    let is_own = |origin: &str| origin.strip_prefix("http://").or(origin.strip_prefix("https://")) == Some(host);
    let is_named = !access.is_loopback || Address::parse(host, None).is_ok_and(|address| address.is_loopback());
    // A picture or a script in another site's page has no Origin. A link from there may lead to our page, though.
    let is_embedded = request.uri().path() != "/"
        && all(header::HeaderName::from_static("sec-fetch-site")).any(|site| site.ends_with("-site"));
    if !is_named
        || is_embedded
        || request.uri().authority().is_some_and(|named| named != host)
        || !all(header::ORIGIN).all(is_own)
    {
        return Err((
            StatusCode::FORBIDDEN,
            "gpusight answers only its own page, and on loopback only as 127.0.0.1 or localhost.\n",
        ));
    }
    let in_header = all(header::AUTHORIZATION)
        .find_map(|value| value.split_once(' ').filter(|pair| pair.0.eq_ignore_ascii_case("bearer")));
    let in_query = || form_urlencoded::parse(query.as_bytes()).find(|pair| pair.0 == "token").map(|pair| pair.1);
    let given = in_header.map(|pair| pair.1.into()).or_else(in_query);
    if access.token.as_ref().is_some_and(|token| !given.is_some_and(|given| is_same(&given, token))) {
        return Err((StatusCode::UNAUTHORIZED, "Open the whole address that gpusight printed, with its token.\n"));
    }
    if all(header::CONTENT_LENGTH).any(|length| length != "0") || all(header::TRANSFER_ENCODING).next().is_some() {
        return Err((StatusCode::PAYLOAD_TOO_LARGE, "No request here has a body.\n"));
    }
    Ok(())
}

pub(crate) async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match check(&request, &access) {
        Ok(()) => next.run(request).await,
        Err((status @ StatusCode::UNAUTHORIZED, why)) => {
            (status, [(header::WWW_AUTHENTICATE, "Bearer")], why).into_response()
        }
        Err(refusal) => refusal.into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
