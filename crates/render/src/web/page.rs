//! The HTML page, with the style sheet, the modules and the data in it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gpusight_model::text::printable;
use serde_json::{Value, json};

macro_rules! modules {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../web/", $name, ".js")))),*] };
}

const MODULES: &[(&str, &str)] = &modules!(
    "comparison" "details" "dom" "embedded" "format" "gestures" "graphs" "hardware" "history" "keys" "layout" "lanes" "live" "main"
    "overview" "paint" "picker" "processes" "ranks" "ruler" "search" "served" "state" "stream" "stutter" "table" "timeline" "tones"
);
const TEMPLATE: &str = include_str!("../../web/page.html");
const STYLE: &str = concat!(
    include_str!("../../web/page.css"),
    include_str!("../../web/timeline.css"),
    include_str!("../../web/live.css")
);

/// A plot in a page.
pub struct Picture {
    /// What it shows.
    pub title: String,
    /// Its bytes.
    pub png: Vec<u8>,
}

impl Picture {
    /// As the front end takes it.
    pub fn json(&self) -> Value {
        json!({ "title": self.title, "png": STANDARD.encode(&self.png) })
    }
}

/// JSON that cannot end the element that it is in.
fn inert(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

/// `connect` says from where the page may load anything.
pub(super) fn page(title: &str, connect: &str, data: &Value) -> String {
    // A module in a data URL has no folder to import from, so each gets a bare name in an import map.
    let module = |(name, source): &(&str, &str)| {
        let source = STANDARD.encode(source.replace("from \"./", "from \"gpusight/"));
        (format!("gpusight/{name}.js"), format!("data:text/javascript;base64,{source}"))
    };
    let imports = json!({ "imports": Value::from_iter(MODULES.iter().map(module)) });
    let title = printable(title).replace('&', "&amp;").replace('<', "&lt;");
    let fill = |(at, part): (usize, &str)| match part {
        _ if at % 2 == 0 => part.to_owned(),
        "title" => title.clone(),
        "connect" => connect.into(),
        "style" => format!("<style>\n{STYLE}</style>"),
        "imports" => inert(&imports),
        _ => inert(data),
    };
    TEMPLATE.split("%%").enumerate().map(fill).collect()
}

/// The page that a server gives, for traces of these names.
pub fn viewer_page(names: &[&str]) -> String {
    let traces = Value::from_iter(names.iter().map(|name| json!({ "name": printable(name) })));
    page(&names.join(", "), "'self'", &json!({ "mode": "served", "traces": traces }))
}

/// The page of a server that samples with this period.
pub fn live_page(period_ns: i64) -> String {
    page("Live", "'self'", &json!({ "mode": "live", "period": period_ns as f64 / 1e9 }))
}

/// The page for a comparison, which `comparison.js` describes.
pub fn comparison_page(title: &str, comparison: Value, picture: Option<Picture>) -> String {
    let pictures = Value::from_iter(picture.iter().map(Picture::json));
    let data =
        json!({ "mode": "comparison", "name": printable(title), "comparison": comparison, "pictures": pictures });
    page(title, "'none'", &data)
}
