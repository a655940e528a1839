//! Where the fields of an ioctl's parameters lie. Pointers are left out: they tell nothing, and would make every call
//! differ from the last.

use crate::raw::{long, word};

/// A name, an offset and a width in bytes.
pub(crate) type Field = (&'static str, usize, usize);
pub(crate) const MOST_FIELDS: usize = 9;

pub(crate) const FREE: u32 = 0x29;
pub(crate) const CONTROL: u32 = 0x2a;
pub(crate) const ALLOC: u32 = 0x2b;
pub(crate) const HEAP: u32 = 0x4a;

macro_rules! fields {
    ($($name:ident @ $offset:literal $(: $width:literal)?)*) => { &[$((stringify!($name), $offset, 4 $(- 4 + $width)?)),*] };
}

/// Of an escape of nvidia.ko. Where its struct has changed, the size tells the forms apart, and another is not known.
#[rustfmt::skip]
pub(crate) fn of_escape(escape: u32, size: u32) -> &'static [Field] {
    match (escape, size) {
        (0x27, 48 | 56) => fields!(hRoot@0 hObjectParent@4 hObjectNew@8 hClass@12 flags@16 limit@32:8 status@40),
        (0x28, 20) => fields!(hRoot@0 hObjectParent@4 hObjectNew@8 hClass@12 status@16),
        (FREE, 16) => fields!(hRoot@0 hObjectParent@4 hObjectOld@8 status@12),
        (CONTROL, 32) => fields!(hClient@0 hObject@4 cmd@8 flags@12 paramsSize@24 status@28),
        (ALLOC, 32) => fields!(hRoot@0 hObjectParent@4 hObjectNew@8 hClass@12 paramsSize@24 status@28),
        (ALLOC, 48) => fields!(hRoot@0 hObjectParent@4 hObjectNew@8 hClass@12 paramsSize@32 flags@36 status@40),
        (0x34, 28) => fields!(hClient@0 hParent@4 hObject@8 hClientSrc@12 hObjectSrc@16 flags@20 status@24),
        (0x35, 24) => fields!(hClient@0 hObject@4 status@20),
        (0x39, 32) => fields!(hClient@0 hDevice@4 paramSize@8 status@24),
        (0x41, 56) => fields!(hClient@0 hDevice@4 hChannel@8 numChannels@12 flags@40 timeout@44 status@48),
        (HEAP, 184) => fields!(hRoot@0 hObjectParent@4 function@8 hVASpace@12 status@20),
        (0x4d, 72) => fields!(hClient@0 hObject@4 AccessType@8 status@64),
        (0x4e, 48 | 56) => fields!(hClient@0 hDevice@4 hMemory@8 offset@16:8 length@24:8 status@40 flags@44),
        (0x4f, 32) => fields!(hClient@0 hDevice@4 hMemory@8 status@24 flags@28),
        (0x52, 16) => fields!(MoreEvents@8 status@12),
        (0x54, 56) => fields!(hObjectParent@0 hSubDevice@4 hObjectNew@8 hClass@12 flags@16 hMemory@24 offset@32:8 limit@40:8 status@48),
        (0x57, 56) => fields!(hClient@0 hDevice@4 hDma@8 hMemory@12 offset@16:8 length@24:8 flags@32 dmaOffset@40:8 status@48),
        (0x57, 64) => fields!(hClient@0 hDevice@4 hDma@8 hMemory@12 offset@16:8 length@24:8 flags@32 dmaOffset@48:8 status@56),
        (0x58, 40) => fields!(hClient@0 hDevice@4 hDma@8 hMemory@12 flags@16 dmaOffset@24:8 status@32),
        (0x58, 48) => fields!(hClient@0 hDevice@4 hDma@8 hMemory@12 flags@16 dmaOffset@24:8 size@32:8 status@40),
        (0x59, 16) => fields!(hClient@0 hChannel@4 hCtxDma@8 status@12),
        (0x5e, 40) => fields!(hClient@0 hDevice@4 hMemory@8 status@32),
        _ => &[],
    }
}

pub(crate) const MODESET: &[Field] = fields!(cmd@0 size@4);
pub(crate) const WITHIN_COMMIT: &[Field] = fields!(flags@0);
pub(crate) const ATOMIC_COMMIT: &[Field] = fields!(flags@0 count_objs@4);

/// The values of these fields, if all were read.
pub(crate) fn values(fields: &[Field], bytes: &[u8]) -> Option<[u64; MOST_FIELDS]> {
    let mut values = [0; MOST_FIELDS];
    for (value, &(_, offset, width)) in values.iter_mut().zip(fields) {
        *value = if width == 8 { long(bytes, offset)? } else { word(bytes, offset)?.into() };
    }
    Some(values)
}
