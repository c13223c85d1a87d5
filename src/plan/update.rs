//! Updates that make a controller destroy data.

use std::ops::Range;

use super::record;
use super::removal::marks;
use crate::app::App;
use crate::inventory::Entry;
use crate::json::Fields;
use crate::manifest::Manifest;
use crate::problem::Problem;
use crate::rules::Rules;
use crate::text::some_of;

/// What is lost when `old` becomes `new`, unless the data guard is waived for the object.
pub fn loss(rules: &Rules, old: &Manifest, new: &Manifest) -> Option<Problem> {
    if marks::waives_data_guard(&new.body) {
        return None;
    }
    let mut message = format!("the update loses {}", rules.lost_in_update(old, new)?);
    if new.id.kind.is("StatefulSet") {
        message += &format!(": {}", some_of(dropped_pvcs(old, new), 3));
    }
    Some(Problem::new(message).about(new))
}

/// A generator's input that a failed export left empty gives a Secret with no keys.
pub fn emptied_secret(app: &App, new: &Manifest, entry: &Entry) -> Option<Problem> {
    let file = app.provenance.emptied.first()?;
    let had_keys = entry.keys.as_ref().is_some_and(|keys| !keys.is_empty());
    (had_keys && record::secret_keys(new)?.is_empty()).then(|| {
        Problem::new(format!("the update removes all its keys, and {file} is empty")).about(new)
    })
}

fn dropped_pvcs(old: &Manifest, new: &Manifest) -> impl Iterator<Item = String> {
    let kept = ordinals(new);
    let dropped = ordinals(old).filter(move |ordinal| !kept.contains(ordinal));
    dropped.flat_map(move |ordinal| {
        let templates = old.body.items("spec.volumeClaimTemplates").iter();
        templates.filter_map(move |template| {
            Some(format!("{}-{}-{ordinal}", template.text("metadata.name")?, old.id.name))
        })
    })
}

fn ordinals(set: &Manifest) -> Range<i64> {
    // No cluster runs more pods, and a manifest may ask for any number.
    const MOST_PODS: i64 = 150_000;
    let start = set.body.int("spec.ordinals.start").unwrap_or(0);
    start..start.saturating_add(set.body.int("spec.replicas").unwrap_or(1).min(MOST_PODS))
}
