//! What all of Linux's DRM drivers have in common: their cards in sysfs, and their clients in `/proc`.

mod card;
mod clients;
mod descriptors;
mod fdinfo;
pub(crate) mod other;

pub(crate) use card::{Card, pci_id};
pub(crate) use clients::{Clients, Known, Usage, Usages};
