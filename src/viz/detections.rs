//! Detections painted over their image, each with a caption.

use font8x8::{BASIC_FONTS, GREEK_FONTS, LATIN_FONTS, UnicodeFonts};
use ndarray::{Array2, Array3, Axis, Zip};

use super::overlay;
use crate::hierarchy::Bounds;
use crate::sds::{Category, Detection};
use crate::{Error, ImageView, LabelMap, Result, Threads};

/// The side of a letter, in dots.
const LETTER: usize = 8;
/// A dot is one pixel wide for each so many pixels of the image's side.
const SIDE_PER_DOT_PIXEL: usize = 700;

/// The image, `[row, column, 3]`, with each detection tinted, outlined and captioned with its class and score.
/// Earlier detections lie over later ones. Letters that are neither Latin nor Greek show as `?`.
///
/// # Errors
/// [`Error::SizeMismatch`] for a mask of another size; [`Error::Invalid`] for a class beyond `classes`.
pub fn overlay_detections(
    detections: &[Detection],
    classes: &[Category],
    image: ImageView<'_>,
    threads: &Threads,
) -> Result<Array3<u8>> {
    let size = image.size();
    let mut owners = Array2::from_elem(size.shape(), LabelMap::NONE);
    for (number, Detection { mask, class, .. }) in detections.iter().enumerate().rev() {
        size.require("mask", mask.size())?;
        if *class >= classes.len() {
            return Err(Error::invalid("class", format!("is {class}, but must be below {}", classes.len())));
        }
        for at in mask.pixels().runs().iter().cloned().flatten() {
            owners[[at as usize % size.height, at as usize / size.height]] = number as u32;
        }
    }
    let mut picture = overlay(&LabelMap::from_labels(owners.view()), image, threads)?;
    // The background, which `overlay` darkens, is part of the picture here.
    Zip::from(&mut picture)
        .and(&image.to_rgb8()?)
        .and_broadcast(owners.view().insert_axis(Axis(2)))
        .for_each(|painted, &plain, &owner| {
            *painted = if owner == LabelMap::NONE { plain.max(*painted) } else { *painted }
        });
    let (dot, mut taken) = (size.area().isqrt().div_ceil(SIDE_PER_DOT_PIXEL), Vec::new());
    for Detection { mask, class, score } in detections {
        caption(
            &mut picture,
            &format!("{} {score:.2}", classes[*class].name),
            mask.bounds(),
            dot,
            &mut taken,
        );
    }
    Ok(picture)
}

/// Writes white on black above `bounds`, moved into the picture and down past the `taken` places if need be.
fn caption(picture: &mut Array3<u8>, text: &str, bounds: Bounds, dot: usize, taken: &mut Vec<Bounds>) {
    let glyph = |letter| {
        BASIC_FONTS.get(letter).or_else(|| LATIN_FONTS.get(letter)).or_else(|| GREEK_FONTS.get(letter))
    };
    let glyphs: Vec<[u8; LETTER]> =
        text.chars().filter_map(|letter| glyph(letter).or_else(|| glyph('?'))).collect();
    let (rows, columns, _) = picture.dim();
    // A margin of one dot goes all round.
    let (width, height) = ((glyphs.len() * LETTER + 2) * dot, (LETTER + 2) * dot);
    let (left, mut top) = (bounds.x.min(columns.saturating_sub(width)), bounds.y.saturating_sub(height));
    let meets = |other: &Bounds, top: usize| {
        other.x < left + width
            && left < other.x + other.width
            && other.y < top + height
            && top < other.y + other.height
    };
    while let Some(other) = taken.iter().find(|other| meets(other, top)) {
        top = other.y + other.height;
    }
    if top >= rows {
        return;
    }
    taken.push(Bounds { x: left, y: top, width, height });
    let mut label =
        picture.slice_mut(ndarray::s![top..rows.min(top + height), left..columns.min(left + width), ..]);
    for ((y, x, _), sample) in label.indexed_iter_mut() {
        let [x, y] = [x, y].map(|at| (at / dot).wrapping_sub(1));
        let line = glyphs.get(x / LETTER).and_then(|glyph| glyph.get(y));
        *sample = if line.is_some_and(|line| line >> (x % LETTER) & 1 == 1) { 255 } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn captions_of_one_place_go_below_each_other_until_the_picture_ends() {
        let (mut picture, mut taken) = (Array3::zeros((25, 40, 3)), Vec::new());
        for _ in 0..4 {
            caption(&mut picture, "cat", Bounds { x: 3, y: 4, width: 9, height: 9 }, 1, &mut taken);
        }
        assert_eq!(Vec::from_iter(taken.iter().map(|place| place.y)), [0, 10, 20]);
    }
}
