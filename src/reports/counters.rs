//! The least, the mean and the greatest reading of each sampled counter.

use gpusight_analysis::levels::{Levels, states};
use gpusight_model::live::Labels;
use gpusight_model::{Counter, Trace};

use crate::output::table::{Cell, Column, Table};

pub fn table(trace: &Trace) -> Table {
    let columns = [
        Column::hidden("device"),
        Column::new("name", "Counter"),
        Column::hidden("unit"),
        Column::new("samples", "Samples"),
        Column::new("min", "Min"),
        Column::new("mean", "Mean"),
        Column::new("max", "Max"),
        Column::new("states", "States"),
    ];
    let row = |counter: &Counter| {
        let Levels { count, min, mean, max } = Levels::of(counter)?;
        let is_amount = counter.labels == Labels::None;
        let device = counter.device.map_or(Cell::Unknown, |id| Cell::Id(id.into()));
        let mut row = vec![
            device,
            Cell::Text(counter.name.clone()),
            Cell::Text(counter.unit.symbol().into()),
            Cell::Count(count),
        ];
        row.extend(
            [min, mean, max].map(|value| if is_amount { Cell::Amount(value, counter.unit) } else { Cell::Unknown }),
        );
        let names = states(counter).into_iter().map(|state| state.1).reduce(|a, b| format!("{a} {b}"));
        row.push(if is_amount { Cell::Unknown } else { Cell::Text(names.unwrap_or("none".into())) });
        Some(row)
    };
    let owners = trace.devices.iter().map(|device| (Some(device.id), device.title())).chain([(None, "Host".into())]);
    let section = |(owner, title)| {
        (title, trace.counters.iter().filter(|counter| counter.device == owner).filter_map(row).collect::<Vec<_>>())
    };
    Table::in_sections(columns, owners.map(section).filter(|section| !section.1.is_empty()))
}
