//! The few messages of Perfetto's trace format that we write, with its field numbers:
//! <https://perfetto.dev/docs/reference/trace-packet-proto>.

use prost::Message;

/// Values of [`TrackEvent::kind`].
pub const BEGIN: i32 = 1;
pub const END: i32 = 2;
pub const INSTANT: i32 = 3;
pub const COUNTER: i32 = 4;
/// Values of [`Packet::sequence_flags`].
pub const STATE_CLEARED: u32 = 1;
pub const NEEDS_STATE: u32 = 2;
/// A value of [`Track::child_ordering`].
pub const BY_RANK: i32 = 3;
/// A value of [`Counter::unit`].
pub const BYTES: i32 = 3;

#[derive(Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub sequence: u32,
    #[prost(message, optional, tag = "11")]
    pub event: Option<TrackEvent>,
    #[prost(message, optional, tag = "12")]
    pub interned: Option<Interned>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    pub track: Option<Track>,
}

#[derive(Message)]
pub struct Track {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "3")]
    pub process: Option<Process>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<Thread>,
    #[prost(uint64, tag = "5")]
    pub parent: u64,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<Counter>,
    #[prost(int32, tag = "11")]
    pub child_ordering: i32,
    #[prost(int32, tag = "12")]
    pub rank: i32,
}

#[derive(Message)]
pub struct Process {
    #[prost(int32, required, tag = "1")]
    pub pid: i32,
    #[prost(string, tag = "6")]
    pub name: String,
}

#[derive(Message)]
pub struct Thread {
    #[prost(int32, required, tag = "1")]
    pub pid: i32,
    #[prost(int64, required, tag = "2")]
    pub tid: i64,
    #[prost(string, tag = "5")]
    pub name: String,
}

#[derive(Message)]
pub struct Counter {
    #[prost(int32, tag = "3")]
    pub unit: i32,
    #[prost(string, tag = "6")]
    pub unit_name: String,
}

#[derive(Message)]
pub struct TrackEvent {
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    pub kind: i32,
    #[prost(uint64, tag = "10")]
    pub name_id: u64,
    #[prost(uint64, tag = "11")]
    pub track: u64,
    #[prost(double, optional, tag = "44")]
    pub value: Option<f64>,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    pub flows: Vec<u64>,
    #[prost(fixed64, repeated, packed = "false", tag = "48")]
    pub ending_flows: Vec<u64>,
}

#[derive(Message)]
pub struct Annotation {
    #[prost(uint64, optional, tag = "3")]
    pub number: Option<u64>,
    #[prost(string, optional, tag = "6")]
    pub text: Option<String>,
    #[prost(string, tag = "10")]
    pub name: String,
}

#[derive(Message)]
pub struct Interned {
    #[prost(message, repeated, tag = "2")]
    pub names: Vec<Name>,
}

#[derive(Message)]
pub struct Name {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(string, required, tag = "2")]
    pub name: String,
}
