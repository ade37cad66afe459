use ndarray::{Array2, ArrayView2};

use crate::Size;

/// One region number for each pixel. Regions are numbered `0..count`, and none is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelMap {
    labels: Array2<u32>,
    count: usize,
}

impl LabelMap {
    /// The label of a pixel that belongs to no region.
    pub const NONE: u32 = u32::MAX;

    /// Wraps row-major `labels` that use exactly the numbers `0..count`, and perhaps [`Self::NONE`].
    pub(crate) fn from_dense(labels: Array2<u32>, count: usize) -> Self {
        debug_assert!(labels.is_standard_layout());
        Self { labels, count }
    }

    /// Renumbers arbitrary labels in order of first appearance, keeping [`Self::NONE`].
    /// Pixels with one label stay one region, connected or not.
    pub fn from_labels(labels: ArrayView2<'_, u32>) -> Self {
        let mut numbers = std::collections::HashMap::new();
        let mut last = (Self::NONE, Self::NONE);
        let renumbered = labels.as_standard_layout().mapv(|label| {
            if label == Self::NONE {
                return label;
            }
            if label != last.0 {
                let next = numbers.len() as u32;
                last = (label, *numbers.entry(label).or_insert(next));
            }
            last.1
        });
        Self::from_dense(renumbered, numbers.len())
    }

    /// The labels, `[row, column]`.
    pub fn view(&self) -> ArrayView2<'_, u32> {
        self.labels.view()
    }

    /// The labels, row by row.
    pub fn as_slice(&self) -> &[u32] {
        self.labels.as_slice().expect("label maps are row-major")
    }

    /// Gives up the labels, `[row, column]`.
    pub fn into_array(self) -> Array2<u32> {
        self.labels
    }

    /// The number of regions.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The size of the map.
    pub fn size(&self) -> Size {
        Size::of(self.labels.shape())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn labels_are_renumbered_in_reading_order() {
        let none = LabelMap::NONE;
        let map = LabelMap::from_labels(array![[70, none], [70, 70], [3, 9]].t());
        assert_eq!(map.as_slice(), [0, 0, 1, none, 0, 2]);
        assert_eq!(map.count(), 3);
    }
}
