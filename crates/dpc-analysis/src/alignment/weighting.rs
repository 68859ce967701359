//! Which of a reference's columns make a row's weight.

use dpc_core::{Code, Error, Result};

use super::{Aligned, AlignedRow};
use crate::reference::{WeightColumn, weight_names};

pub struct Weighting<'a> {
    pub name: &'a str,
    /// The total's column, or else those of its parts.
    summed: Vec<&'a WeightColumn>,
    /// The parts, such as stall reasons.
    pub reasons: Vec<&'a WeightColumn>,
}

impl AlignedRow {
    pub fn value(&self, column: &WeightColumn) -> f64 {
        column.values.get(self.weights as usize).copied().unwrap_or(0.0)
    }
}

impl<'a> Weighting<'a> {
    /// `wanted` is a measure, a column or a reason, in any letter case. By default it is the stall count, or else the
    /// first measure. `None` for a reference without weights.
    pub fn choose(aligned: &'a Aligned, wanted: Option<&str>) -> Result<Option<Self>> {
        let columns = &aligned.weights;
        let stalls = columns.iter().find(|column| column.measure.to_lowercase().starts_with("stall"));
        let Some(wanted) = wanted.or(stalls.or(columns.first()).map(|column| column.measure.as_str())) else {
            return Ok(None);
        };
        let is_wanted = |name: &str| name.eq_ignore_ascii_case(wanted.trim());
        let of_measure = || columns.iter().filter(|column| is_wanted(&column.measure));
        if let Some(first) = of_measure().next() {
            // Two breakdowns of one measure, such as by stall type and by pipe, each hold all of it.
            let breakdown = |column: &'a WeightColumn| column.name.split_once(':').map(|(family, _)| family);
            let parts = || of_measure().filter(|column| column.reason.is_some());
            let chosen = parts().next().map(breakdown);
            let reasons: Vec<_> = parts().filter(|column| Some(breakdown(column)) == chosen).collect();
            let summed =
                of_measure().find(|column| column.reason.is_none()).map_or(reasons.clone(), |total| vec![total]);
            return Ok(Some(Self { name: &first.measure, summed, reasons }));
        }
        let is_named =
            |column: &&WeightColumn| is_wanted(&column.name) || column.reason.as_deref().is_some_and(is_wanted);
        if let [column] = columns.iter().filter(is_named).collect::<Vec<_>>()[..] {
            return Ok(Some(Self { name: &column.name, summed: vec![column], reasons: Vec::new() }));
        }
        let choice = match weight_names(columns).join("`, `") {
            names if names.is_empty() => "it has none".into(),
            names => format!("choose from `{names}`"),
        };
        Err(Error::unusable(
            Code::UnknownWeight,
            format!("`{wanted}` does not name one weight of the reference; {choice}"),
        ))
    }

    pub fn of(&self, row: &AlignedRow) -> f64 {
        self.summed.iter().map(|column| row.value(column)).sum()
    }
}
