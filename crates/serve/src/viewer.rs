//! The page, and the questions that it asks.

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use gpusight_render::web::{Viewer, viewer_page};
use serde::Deserialize;

/// No screen has more pixels across, or room for more lanes.
const MAX_PIXELS: u32 = 16_384;
const MAX_ROWS: usize = 512;

type Viewers = &'static [Viewer<'static>];

/// The parameters of all routes. Each takes those that it needs.
#[derive(Deserialize)]
struct Ask {
    #[serde(default)]
    trace: usize,
    from: Option<i64>,
    to: Option<i64>,
    pixels: Option<u32>,
    #[serde(default)]
    lanes: String,
    #[serde(default)]
    series: String,
    kind: Option<usize>,
    text: Option<String>,
    lane: Option<u32>,
    #[serde(default)]
    backwards: bool,
}

impl Ask {
    fn window(&self) -> Option<[i64; 2]> {
        Some([self.from?, self.to?]).filter(|[from, to]| from <= to)
    }
}

fn numbers(list: &str) -> Option<Vec<usize>> {
    let numbers = list.split(',').filter(|number| !number.is_empty()).map(|number| number.parse().ok());
    numbers.collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() <= MAX_ROWS)
}

/// Gives JSON, or `None` if the question makes no sense.
type Answer = fn(&Viewer<'_>, &Ask) -> Option<String>;

const ANSWERS: [(&str, Answer); 5] = [
    ("/ui/opening", |viewer, _| Some(viewer.opening())),
    ("/ui/window", |viewer, ask| {
        let pixels = ask.pixels.filter(|pixels| (1..=MAX_PIXELS).contains(pixels))?;
        viewer.window(&numbers(&ask.lanes)?, &numbers(&ask.series)?, ask.window()?, pixels)
    }),
    ("/ui/kind", |viewer, ask| viewer.kind(ask.kind?)),
    ("/ui/search", |viewer, ask| Some(viewer.search(ask.text.as_ref()?, (ask.from?, ask.lane?), ask.backwards))),
    ("/ui/sums", |viewer, ask| Some(viewer.sums(ask.window()?))),
];

async fn respond(viewers: Viewers, ask: Ask, answer: Answer) -> Response {
    // On a thread of its own, so that a long sum holds up no window.
    match tokio::task::spawn_blocking(move || answer(viewers.get(ask.trace)?, &ask)).await {
        Ok(Some(json)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Ok(None) => (StatusCode::BAD_REQUEST, "A parameter is missing or out of range.\n").into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

pub(crate) fn router(viewers: Viewers) -> Router {
    let page = Html(viewer_page(&viewers.iter().map(|viewer| viewer.name.as_str()).collect::<Vec<_>>()));
    let add = |router: Router<Viewers>, (path, answer): (&str, Answer)| {
        router.route(path, get(move |State(viewers), Query(ask)| respond(viewers, ask, answer)))
    };
    ANSWERS.into_iter().fold(Router::new().route("/", get(page)), add).with_state(viewers)
}
