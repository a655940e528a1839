//! Intel's XML: for one chipset, each set's counters and the registers that make the hardware count them.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::Error;

/// The largest real file has 8 MB.
pub const MAX_DEFINITIONS_BYTES: u64 = 64_000_000;

/// A counter as the XML has it.
#[derive(Clone, Debug, Default)]
pub struct CounterDefinition {
    /// Its symbol.
    pub name: String,
    /// What it tells.
    pub description: String,
    /// Such as `percent` or `bytes`.
    pub units: String,
    /// Whether its value is a double, and no whole number.
    pub is_float: bool,
    /// Its value, in reverse Polish notation.
    pub equation: String,
    /// The most that it can be.
    pub max: Option<String>,
    /// Whether a GPU has it.
    pub availability: Option<String>,
}

/// Registers that are written together.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// `NOA`, `OA` or `FLEX`.
    pub kind: String,
    /// Whether a GPU needs it.
    pub availability: Option<String>,
    /// Each address with its value.
    pub registers: Vec<[u32; 2]>,
}

/// A set as the XML has it.
#[derive(Clone, Debug, Default)]
pub struct SetDefinition {
    /// Its symbol.
    pub name: String,
    /// Its long name.
    pub title: String,
    /// The id of its configuration, by which the kernel knows it.
    pub guid: String,
    /// The layout of its reports, where a chip has several.
    pub format: Option<String>,
    /// Its counters.
    pub counters: Vec<CounterDefinition>,
    /// Its registers.
    pub blocks: Vec<Block>,
}

/// One file.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    /// The chipset, in lower-case letters and digits.
    pub chipset: String,
    /// When it was generated, in seconds since 1970, or 0.
    pub version: u64,
    /// Its sets.
    pub sets: Vec<SetDefinition>,
}

struct Attributes(Vec<(String, String)>);

impl Attributes {
    fn of(element: &BytesStart<'_>) -> Result<Self, String> {
        let pair = |attribute: Result<quick_xml::events::attributes::Attribute<'_>, _>| {
            let attribute = attribute?;
            let value = attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0)?.into_owned();
            Ok::<_, quick_xml::Error>((attribute.key.as_ref().into(), value))
        };
        element.attributes().map(pair).collect::<Result<_, _>>().map(Self).map_err(|error| error.to_string())
    }

    fn optional(&self, name: &str) -> Option<String> {
        self.0.iter().find(|pair| pair.0 == name && !pair.1.trim().is_empty()).map(|pair| pair.1.clone())
    }

    fn required(&self, name: &str) -> Result<String, String> {
        self.optional(name).ok_or_else(|| format!("the attribute {name} is missing"))
    }

    fn hex(&self, name: &str) -> Result<u32, String> {
        u32::from_str_radix(self.required(name)?.trim_start_matches("0x"), 16)
            .map_err(|_| format!("{name} is no hexadecimal number"))
    }
}

impl Definitions {
    fn add(&mut self, element: &BytesStart<'_>, depth: usize) -> Result<(), String> {
        let own = Attributes::of(element)?;
        match (depth, element.name().as_ref(), self.sets.last_mut()) {
            (0, "metrics", _) => self.version = own.optional("version").and_then(|text| text.parse().ok()).unwrap_or(0),
            (0, ..) => return Err("it is XML, but has no <metrics> with Intel's counters".into()),
            (1, "set", _) => {
                self.chipset = own.required("chipset")?.to_ascii_lowercase();
                if self.chipset.len() > 32 || !self.chipset.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                    return Err("the chipset's name is not made of a few letters and digits".into());
                }
                let (name, guid) = (own.required("symbol_name")?, own.required("hw_config_guid")?);
                let title = own.optional("name").unwrap_or(name.clone());
                self.sets.push(SetDefinition {
                    name,
                    title,
                    guid,
                    format: own.optional("oa_format"),
                    ..SetDefinition::default()
                });
            }
            (2, "counter", Some(set)) => set.counters.push(CounterDefinition {
                name: own.required("symbol_name")?,
                description: own.optional("description").or(own.optional("name")).unwrap_or_default(),
                units: own.optional("units").unwrap_or_default(),
                is_float: own.optional("data_type").is_some_and(|kind| kind == "float" || kind == "double"),
                equation: own.required("equation")?,
                max: own.optional("max_equation"),
                availability: own.optional("availability"),
            }),
            (2, "register_config", Some(set)) => {
                set.blocks.push(Block {
                    kind: own.required("type")?,
                    availability: own.optional("availability"),
                    registers: Vec::new(),
                });
            }
            (3, "register", Some(set)) => {
                let register = [own.hex("address")?, own.hex("value")?];
                set.blocks.last_mut().into_iter().for_each(|block| block.registers.push(register));
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads until `is_enough`, or else the whole.
    fn read(bytes: &[u8], is_enough: fn(&Self) -> bool) -> Result<Self, Error> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let (mut reader, mut definitions, mut depth) = (Reader::from_str(&text), Self::default(), 0);
        while !is_enough(&definitions) {
            let step = match reader.read_event() {
                Ok(Event::Start(element)) => definitions.add(&element, depth).map(|()| depth += 1),
                Ok(Event::Empty(element)) => definitions.add(&element, depth),
                Ok(Event::End(_)) => {
                    depth -= 1;
                    Ok(())
                }
                Ok(Event::Eof) if depth > 0 => Err("it ends before its elements do".into()),
                Ok(Event::Eof) if definitions.sets.is_empty() => Err("it defines no set of Intel's counters".into()),
                Ok(Event::Eof) => break,
                Ok(_) => Ok(()),
                Err(error) => Err(error.to_string()),
            };
            step.map_err(|why| {
                let before = text.as_bytes().iter().take(reader.buffer_position() as usize);
                Error::BadDefinitions { line: before.filter(|&&byte| byte == b'\n').count() + 1, why }
            })?;
        }
        Ok(definitions)
    }

    /// Reads a whole file.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes, |_| false)
    }

    /// The chipset of a file that begins so, if it is such a file.
    pub fn chipset_of(head: &[u8]) -> Option<String> {
        Self::read(head, |read| !read.sets.is_empty()).ok().map(|read| read.chipset)
    }
}
