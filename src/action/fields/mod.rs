//! What the fields of indices can do, and what becomes of their text.

mod analyze;
mod capabilities;

pub(crate) use analyze::{Analysis, Analyze, Method, ShownToken, Step, StepOutput};
pub(crate) use capabilities::{FieldFilter, GetFieldCapabilities, TypeCapabilities};
