//! What a project asks of its builds.

use dpc_core::{Code, Error, Result};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

/// Whatever is left out keeps its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateSettings {
    /// Fails a build in which no kernel has lines.
    pub debug_info: Switch,
    /// Fails a kernel without lines, unless it had none in the baseline.
    pub kernel_lines: Switch,
    /// Fails a build that lacks a device of the baseline.
    pub devices: Switch,
    #[serde(deserialize_with = "over_default::<_, 0>")]
    pub line_coverage: Thresholds,
    #[serde(deserialize_with = "over_default::<_, 1>")]
    pub user_attribution: Thresholds,
    /// Its floor is a count, and its drops are shares of the old count.
    #[serde(deserialize_with = "over_default::<_, 2>")]
    pub user_lines: Thresholds,
    #[serde(deserialize_with = "over_default::<_, 3>")]
    pub agreement: Thresholds,
    #[serde(deserialize_with = "over_default::<_, 4>")]
    pub weighted_agreement: Thresholds,
    pub warnings: WarningGate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = GateSwitch)]
pub struct Switch {
    pub enabled: bool,
}

/// Shares are from 0 to 1. Null turns one limit off.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = GateThresholds)]
pub struct Thresholds {
    #[schema(required = false)]
    pub enabled: bool,
    /// The least for the whole build.
    pub floor: Option<f64>,
    /// The most that the kernels which the baseline has too may lose together.
    pub max_drop: Option<f64>,
    /// The most that any one of them may lose.
    pub max_kernel_drop: Option<f64>,
}

/// Fails on a kind of warning that the baseline does not have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WarningGate {
    pub enabled: bool,
    /// Codes that never fail a build.
    pub ignore: Vec<String>,
}

const fn limits(floor: Option<f64>, max_drop: f64, max_kernel_drop: f64) -> Thresholds {
    Thresholds { enabled: true, floor, max_drop: Some(max_drop), max_kernel_drop: Some(max_kernel_drop) }
}

/// In the order of the fields. Ordinary edits move attribution and the count of lines, so those have more room.
const DEFAULTS: [Thresholds; 5] = [
    limits(Some(0.5), 0.02, 0.1),
    limits(None, 0.05, 0.2),
    limits(None, 0.25, 0.5),
    limits(Some(0.9), 0.01, 0.05),
    limits(Some(0.9), 0.01, 0.05),
];

fn over_default<'de, D: Deserializer<'de>, const GATE: usize>(deserializer: D) -> Result<Thresholds, D::Error> {
    /// Tells a null from a key that is left out.
    fn given<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<f64>>, D::Error> {
        Option::deserialize(deserializer).map(Some)
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields, expecting = "an object such as {\"floor\": 0.9}")]
    struct Given {
        enabled: Option<bool>,
        #[serde(deserialize_with = "given")]
        floor: Option<Option<f64>>,
        #[serde(deserialize_with = "given")]
        max_drop: Option<Option<f64>>,
        #[serde(deserialize_with = "given")]
        max_kernel_drop: Option<Option<f64>>,
    }
    let (given, default) = (Given::deserialize(deserializer)?, DEFAULTS[GATE]);
    Ok(Thresholds {
        enabled: given.enabled.unwrap_or(default.enabled),
        floor: given.floor.unwrap_or(default.floor),
        max_drop: given.max_drop.unwrap_or(default.max_drop),
        max_kernel_drop: given.max_kernel_drop.unwrap_or(default.max_kernel_drop),
    })
}

impl Default for Switch {
    fn default() -> Self {
        Self { enabled: true }
    }
}

impl Default for WarningGate {
    fn default() -> Self {
        Self { enabled: true, ignore: Vec::new() }
    }
}

impl Default for GateSettings {
    fn default() -> Self {
        let [line_coverage, user_attribution, user_lines, agreement, weighted_agreement] = DEFAULTS;
        let [debug_info, kernel_lines, devices] = Default::default();
        let warnings = WarningGate::default();
        Self {
            debug_info,
            kernel_lines,
            devices,
            line_coverage,
            user_attribution,
            user_lines,
            agreement,
            weighted_agreement,
            warnings,
        }
    }
}

impl GateSettings {
    pub fn validate(&self) -> Result<()> {
        for figure in &super::figure_gates::FIGURES {
            let Thresholds { floor, max_drop, max_kernel_drop, .. } = (figure.thresholds)(self);
            for (key, value) in [("floor", floor), ("max_drop", max_drop), ("max_kernel_drop", max_kernel_drop)] {
                let (most, form) = match key {
                    "floor" if !figure.is_share => (f64::MAX, "a count of 0 or more"),
                    _ => (1.0, "a share from 0 to 1, such as 0.05 for 5%"),
                };
                if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                    return Err(Error::invalid(
                        Code::BadSetting,
                        format!("{}.{key} is {value}; write {form}", figure.name),
                    ));
                }
            }
        }
        Ok(())
    }
}
