//! The routes of `serve`.

mod hub;
mod prometheus;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use gpusight_model::live::SECOND;
use gpusight_model::text::printable;
use serde::Deserialize;
use serde_json::Value;

pub use self::hub::Hub;
use self::hub::Published;
use self::stream::Stream;
use crate::remote::encoded;
use crate::{Address, api};

/// The shortest period that anyone can ask for, and the longest.
pub const LEAST_PERIOD_NS: i64 = SECOND / 1000;
const MOST_PERIOD_NS: i64 = 86_400 * SECOND;
/// A request that comes before the first sample waits so long for it.
const FIRST_SAMPLE_PATIENCE: Duration = Duration::from_secs(8);

type Refusal = (StatusCode, String);

fn refuse(status: StatusCode, why: &str) -> Refusal {
    (status, format!("{}\n", printable(why)))
}

fn json(value: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], format!("{value}\n")).into_response()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageAsk {
    remote_host: Option<String>,
    remote_port: Option<String>,
    token: Option<String>,
}

/// Where gputop's `remoteHost` and `remotePort` lead. A token is passed on, unless it is this server's own.
fn elsewhere(ask: &PageAsk, headers: &header::HeaderMap, has_token: bool) -> Option<Result<Redirect, Refusal>> {
    let given = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
    let (host, port) = Some((given(&ask.remote_host), given(&ask.remote_port))).filter(|pair| *pair != (None, None))?;
    let own = Address::parse(headers.get(header::HOST)?.to_str().ok()?, None).ok()?;
    let port = port.map(|port| port.parse().map_err(|_| "remotePort is no port"));
    let address = port.transpose().and_then(|port| Address::parse(&host.unwrap_or(own.host), port));
    let token =
        ask.token.as_ref().filter(|_| !has_token).map_or(String::new(), |token| format!("?token={}", encoded(token)));
    Some(
        address
            .map(|address| Redirect::temporary(&format!("http://{address}/{token}")))
            .map_err(|why| refuse(StatusCode::BAD_REQUEST, why)),
    )
}

async fn latest(hub: &Hub) -> Result<Arc<Published>, Refusal> {
    let latest = tokio::time::timeout(FIRST_SAMPLE_PATIENCE, hub.latest()).await.ok().flatten();
    latest.ok_or_else(|| refuse(StatusCode::SERVICE_UNAVAILABLE, "There is no sample yet."))
}

async fn snapshot(State(hub): State<Arc<Hub>>) -> Result<Response, Refusal> {
    latest(&hub).await.map(|latest| json(&api::sample(&latest.sample, latest.sequence)))
}

async fn metrics(State(hub): State<Arc<Hub>>) -> Result<Response, Refusal> {
    let text = prometheus::text(&latest(&hub).await?.sample, hub.tally());
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

#[derive(Deserialize)]
struct StreamAsk {
    period: Option<f64>,
    set: Option<String>,
    #[serde(default)]
    history: bool,
}

async fn stream(State(hub): State<Arc<Hub>>, Query(ask): Query<StreamAsk>) -> Result<Response, Refusal> {
    let period_ns = ask.period.map(|seconds| if seconds.is_nan() { -1 } else { (seconds * 1e9).round() as i64 });
    if period_ns.is_some_and(|ns| ns != 0 && !(LEAST_PERIOD_NS..=MOST_PERIOD_NS).contains(&ns)) {
        return Err(refuse(
            StatusCode::BAD_REQUEST,
            "The period is in seconds, from 0.001 to 86400, or 0 for every sample.",
        ));
    }
    if let Some(set) = ask.set.as_ref().filter(|set| hub.catalog().gpus.iter().all(|gpu| gpu.set(set).is_none())) {
        return Err(refuse(
            StatusCode::NOT_FOUND,
            &format!("No GPU here has the set {set}; /api/v1/catalog lists the sets."),
        ));
    }
    let stream = Stream::open(hub, period_ns, ask.set, ask.history);
    let stream =
        stream.ok_or_else(|| refuse(StatusCode::SERVICE_UNAVAILABLE, "The server has as many streams as it takes."))?;
    let events = futures_util::stream::unfold(stream, |mut stream| async {
        Some((Ok::<_, std::io::Error>(stream.next().await?), stream))
    });
    Ok(([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response())
}

pub(crate) fn router(hub: Arc<Hub>, has_token: bool) -> Router {
    let period_ns = hub.period_ns();
    let page = move |Query(ask), headers| async move {
        let page = || Html(gpusight_render::web::live_page(period_ns)).into_response();
        elsewhere(&ask, &headers, has_token).map_or_else(page, IntoResponse::into_response)
    };
    Router::new()
        .route("/", get(page))
        .route("/metrics", get(metrics))
        .route("/api/v1/catalog", get(|State(hub): State<Arc<Hub>>| async move { json(&api::catalog(&hub.catalog())) }))
        .route("/api/v1/snapshot", get(snapshot))
        .route("/api/v1/stream", get(stream))
        .fallback(|| async {
            refuse(
                StatusCode::NOT_FOUND,
                "The routes are /, /metrics, and under /api/v1/: catalog, snapshot and stream.",
            )
        })
        .with_state(hub)
}
