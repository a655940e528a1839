//! The kernel driver's calls and RPCs, by name.

use gpusight_model::driver::{DriverLog, Total};

use crate::output::table::{Cell, Column, Table};

pub fn table(log: &DriverLog, wanted: impl Fn(&Total) -> bool) -> Table {
    let columns = [
        Column::new("name", "Name"),
        Column::new("total_ns", "Total"),
        Column::new("count", "Count"),
        Column::new("mean_ns", "Mean"),
        Column::new("max_ns", "Max"),
        Column::new("failed", "Failed"),
        Column::new("module", "Module"),
        Column::hidden("own"),
        Column::hidden("wait_by_design"),
    ];
    let row = |total: &Total| {
        let remarks = [(total.is_own, " (gpusight's own)"), (total.is_wait, " (waits by design)")];
        let label =
            total.name.clone() + &String::from_iter(remarks.iter().filter(|remark| remark.0).map(|remark| remark.1));
        vec![
            Cell::Name { full: total.name.clone(), label },
            Cell::Ns(total.total_ns),
            Cell::Count(total.count as usize),
            Cell::AboutNs(total.total_ns as f64 / total.count.max(1) as f64),
            Cell::Ns(total.max_ns),
            Cell::Count(total.failed as usize),
            Cell::Text(total.module.clone()),
            Cell::Flag(total.is_own),
            Cell::Flag(total.is_wait),
        ]
    };
    Table::new(columns, log.state.totals.iter().filter(|total| wanted(total)).map(row))
}
