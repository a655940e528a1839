//! Live readings of the GPUs of this machine, of a simulated one, or of a file that is played back.
//!
//! A [`Machine`] finds GPUs at run time and gives each a `Sensor`. A new kind of GPU is one module, and one line in
//! `discover`. Nothing here reads what would wake a suspended GPU, and only a hardware set that is asked for
//! changes anything on the machine.

mod amd;
mod discover;
mod drm;
mod fake;
mod family;
mod host;
mod hwmon;
mod intel;
mod jetson;
mod machine;
mod nvidia;
mod oa;
mod pace;
mod product;
mod replay;
mod sensor;
mod sysfs;
mod worker;

pub use discover::{NoGpu, Search};
pub use family::{Family, MARK_VARIABLE};
pub use machine::Machine;
pub use oa::{Checked, Library};
pub use replay::Replay;
