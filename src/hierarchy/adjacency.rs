//! Which regions of a label map touch, and where.

use crate::LabelMap;
use crate::algo::components::runs;

/// The side that a pixel shares with its right or lower neighbour.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Crack(u32);

impl Crack {
    /// The row-major index of the pixel above or left of the crack.
    pub fn pixel(self) -> usize {
        (self.0 >> 1) as usize
    }

    /// Whether the crack lies below its pixel, and not to its right.
    pub fn is_below(self) -> bool {
        self.0 & 1 == 1
    }

    /// The step from [`Self::pixel`] to the pixel across the crack.
    pub fn across(self, width: usize) -> usize {
        if self.is_below() { width } else { 1 }
    }

    /// The stronger of the edges at the crack's two ends. The mean would count slanted lines as weaker.
    pub fn strength(self, edges: &[f32], width: usize) -> f32 {
        let (pixel, below) = (self.pixel(), self.is_below());
        let at_frame = if below { (pixel as u32).is_multiple_of(width as u32) } else { pixel < width };
        let back = if at_frame {
            0
        } else if below {
            1
        } else {
            width
        };
        edges[pixel].max(edges[pixel - back])
    }
}

/// The distinct pairs among a list of pairs of regions.
pub(crate) struct Grouping {
    /// Each distinct pair once, the lower number first.
    pub pairs: Vec<[u32; 2]>,
    /// For each pair of the list, its place in `pairs`.
    pub places: Vec<u32>,
}

impl Grouping {
    /// Groups `list`, whose regions are numbered below `count`, in linear time.
    pub fn new(list: &[[u32; 2]], count: usize) -> Self {
        let mut starts = vec![0u32; count + 1];
        for &[a, b] in list {
            starts[a.min(b) as usize + 1] += 1;
        }
        for region in 0..count {
            starts[region + 1] += starts[region];
        }
        let mut sorted = vec![0u32; list.len()];
        for (item, &[a, b]) in list.iter().enumerate() {
            let start = &mut starts[a.min(b) as usize];
            sorted[*start as usize] = item as u32;
            *start += 1;
        }

        // For each higher region: the lower one that it last met, and that pair's place.
        let mut met = vec![(u32::MAX, 0); count];
        let (mut pairs, mut places) = (vec![[0; 2]; list.len()], vec![0; list.len()]);
        let mut distinct = 0;
        for item in sorted {
            let [a, b] = list[item as usize];
            let (low, high) = (a.min(b), a.max(b));
            // Written without a branch, which would often be mispredicted.
            let (last, place) = met[high as usize];
            let place = std::hint::select_unpredictable(last == low, place, distinct);
            met[high as usize] = (low, place);
            pairs[distinct as usize] = [low, high];
            places[item as usize] = place;
            distinct += u32::from(last != low);
        }
        pairs.truncate(distinct as usize);
        Self { pairs, places }
    }
}

/// The borders between the regions of a label map.
pub(crate) struct Borders {
    /// The two regions of each border.
    pub pairs: Vec<[u32; 2]>,
    cracks: Vec<Crack>,
    border_of_crack: Vec<u32>,
}

impl Borders {
    pub fn of(labels: &LabelMap) -> Self {
        let (pixels, width) = (labels.as_slice(), labels.size().width);
        let mut cracks = Vec::new();
        for (y, row) in pixels.chunks_exact(width).enumerate() {
            let start = y * width;
            push_cracks(&mut cracks, row, &row[1..], 2 * start);
            push_cracks(&mut cracks, row, &pixels[start + width..], 2 * start + 1);
        }
        let sides = |crack: &Crack| [pixels[crack.pixel()], pixels[crack.pixel() + crack.across(width)]];
        let Grouping { pairs, places } =
            Grouping::new(&cracks.iter().map(sides).collect::<Vec<_>>(), labels.count());
        Self { pairs, cracks, border_of_crack: places }
    }

    /// Each crack between two regions, with the number of its border.
    pub fn cracks(&self) -> impl Iterator<Item = (Crack, usize)> + Clone {
        self.cracks.iter().zip(&self.border_of_crack).map(|(&crack, &border)| (crack, border as usize))
    }
}

/// Adds the cracks between `these` pixels and `those` across; `first` is the code of the first one.
fn push_cracks(cracks: &mut Vec<Crack>, these: &[u32], those: &[u32], first: usize) {
    let mut end = cracks.len();
    cracks.resize(end + these.len(), Crack::default());
    for (x, (&this, &that)) in these.iter().zip(those).enumerate() {
        cracks[end] = Crack((first + 2 * x) as u32);
        end += usize::from((this != that) & (this.max(that) != LabelMap::NONE));
    }
    cracks.truncate(end);
}

/// The stretches of equal labels in each row, as `(label, row, columns)`, without those of no region.
pub(crate) fn spans(labels: &LabelMap) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
    labels.as_slice().chunks_exact(labels.size().width).enumerate().flat_map(|(y, row)| {
        let mut end = 0;
        runs(row).filter_map(move |(label, len)| {
            end += len;
            (label != LabelMap::NONE).then(|| (label as usize, y, end - len..end))
        })
    })
}

/// Gives each pixel the entry of `numbers` for its label. `numbers` must use all of `0..count`.
pub(crate) fn relabelled(labels: &LabelMap, numbers: &[u32], count: usize) -> LabelMap {
    let number = |label: u32| numbers.get(label as usize).copied().unwrap_or(LabelMap::NONE);
    LabelMap::from_dense(labels.view().mapv(number), count)
}

/// The pairs that `pairs` become under `numbers`, without repeats or regions paired with themselves.
pub(crate) fn renumbered_pairs(pairs: &[[u32; 2]], numbers: &[u32], count: usize) -> Vec<[u32; 2]> {
    let pairs = pairs.iter().map(|pair| pair.map(|region| numbers[region as usize]));
    Grouping::new(&pairs.filter(|[a, b]| a != b).collect::<Vec<_>>(), count).pairs
}
