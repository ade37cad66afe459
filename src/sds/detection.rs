//! Detections, and the removal of duplicates among them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::proposals::Mask;
use crate::{Error, Result};

/// The share of its score that a detection loses for lying wholly in a better one, and for wholly holding one.
const PART_PENALTY: f32 = 0.6;
const GROUP_PENALTY: f32 = 0.6;

/// A class of objects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Category {
    /// Its number in annotations and results; 1 to 20 for VOC's classes.
    pub id: u32,
    /// Its name.
    pub name: String,
}

/// An object that was found.
#[derive(Clone, Debug, PartialEq)]
pub struct Detection {
    /// Its superpixels.
    pub mask: Mask,
    /// Its place in [`Detector::classes`](super::Detector::classes).
    pub class: usize,
    /// In 0..=1; higher is surer.
    pub score: f32,
}

/// Non-maximum suppression on masks. Returns the detections best first, less each whose Jaccard index with a
/// better one of its class is above `max_overlap`. At 0, those of one class share no pixel.
///
/// # Errors
/// [`Error::Invalid`] if `max_overlap` is not in 0..=1, a score is NaN, or the masks are of several scenes.
pub fn suppress(mut detections: Vec<Detection>, max_overlap: f32) -> Result<Vec<Detection>> {
    super::params::require_share("max_overlap", max_overlap)?;
    if detections
        .iter()
        .any(|detection| detection.score.is_nan() || !detection.mask.has_scene_of(&detections[0].mask))
    {
        return Err(Error::invalid("detections", "must be of one scene, and have scores that are not NaN"));
    }
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut kept: Vec<Detection> = Vec::new();
    for detection in detections {
        let repeats = |better: &Detection| {
            better.class == detection.class && better.mask.overlap(&detection.mask) > max_overlap
        };
        if !kept.iter().any(repeats) {
            kept.push(detection);
        }
    }
    Ok(kept)
}

/// Soft suppression. Takes the detections best first, and lowers the scores of those of the same class that lie in
/// the one taken or around it. Such a part or group is seldom an object, but more often than a random region.
pub(super) fn demote_nested(mut detections: Vec<Detection>) -> Vec<Detection> {
    for taken in 0..detections.len() {
        detections[taken..].sort_by(|a, b| b.score.total_cmp(&a.score));
        let (better, rest) = detections[taken..].split_first_mut().expect("one is left");
        for other in rest.iter_mut().filter(|other| other.class == better.class) {
            let (own, its) = (other.mask.area(), better.mask.area());
            let nested = better.mask.shared_area(&other.mask) as f32 / own.min(its).max(1) as f32;
            other.score *= 1.0 - nested * if own < its { PART_PENALTY } else { GROUP_PENALTY };
        }
    }
    detections
}

/// Keeps the `limit` best of each class among the detections of a whole set of images, in their order.
/// `class_and_score` tells those two of an item, so that items need not hold their masks.
pub fn keep_best_of_each_class<T>(
    items: &mut Vec<T>,
    limit: usize,
    class_and_score: impl Fn(&T) -> (usize, f32),
) {
    let (classes, scores): (Vec<_>, Vec<_>) = items.iter().map(class_and_score).unzip();
    let (mut counts, mut wanted) = (HashMap::new(), vec![false; items.len()]);
    for at in crate::algo::vectors::best_first(&scores) {
        let count = counts.entry(classes[at]).or_insert(0);
        (wanted[at], *count) = (*count < limit, *count + 1);
    }
    let mut wanted = wanted.into_iter();
    items.retain(|_| wanted.next() == Some(true));
}
