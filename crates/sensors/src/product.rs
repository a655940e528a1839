//! A GPU's product name, from the system's list of PCI ids.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

const LISTS: [&str; 3] = ["usr/share/hwdata/pci.ids", "usr/share/misc/pci.ids", "usr/share/pci.ids"];
const VENDORS: [(u16, &str); 3] = [(0x1002, "AMD"), (0x10de, "NVIDIA"), (0x8086, "Intel")];

/// A vendor's line begins with its id, and those of its devices follow it, each after a tab.
fn look_up(list: impl BufRead, [vendor, device]: [u16; 2]) -> Option<String> {
    let (vendor, device) = (format!("{vendor:04x}  "), format!("\t{device:04x}  "));
    let lines = list.split(b'\n').map_while(Result::ok).skip_while(|line| !line.starts_with(vendor.as_bytes())).skip(1);
    let mut own = lines.take_while(|line| line.starts_with(b"\t") || line.starts_with(b"#"));
    let name =
        own.find_map(|line| Some(String::from_utf8_lossy(line.strip_prefix(device.as_bytes())?).into_owned()))?;
    // The chip's code name comes first, and the name on the box in brackets.
    Some(name.split_once('[').map_or(&*name, |(_, sold_as)| sold_as.trim_end_matches(']')).into())
}

/// Such as `AMD Radeon RX 9070`, or `AMD GPU 1002:7550` if no list has it.
pub(crate) fn name(root: &Path, id: [u16; 2]) -> String {
    let mut lists = [root, Path::new("/")].into_iter().flat_map(|root| LISTS.map(|list| root.join(list)));
    let listed = lists.find_map(|list| File::open(list).ok()).and_then(|list| look_up(BufReader::new(list), id));
    let product = listed.unwrap_or_else(|| format!("GPU {:04x}:{:04x}", id[0], id[1]));
    VENDORS.iter().find(|vendor| vendor.0 == id[0]).map_or(product.clone(), |vendor| format!("{} {product}", vendor.1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_device_is_looked_for_under_its_own_vendor() {
        let list = "1001  Other\n\t0007  Wrong\n1002  Ours\n# note\n\t0006  Chip\n\t\t0007  Sub\n\t0007  Code [Box 7]\n1003  Next\n\t0008  No\n";
        let name = |device| super::look_up(list.as_bytes(), [0x1002, device]);
        assert_eq!([name(6), name(7), name(8)], [Some("Chip".into()), Some("Box 7".into()), None]);
    }
}
