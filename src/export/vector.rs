//! Polygons as GeoJSON and SVG.

use std::io::{Result, Write};

use serde::Serialize;

use super::{Polygon, RegionSummary, Ring};
use crate::Size;

#[derive(Serialize)]
#[serde(tag = "type")]
struct FeatureCollection {
    features: Vec<Feature>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
struct Feature {
    id: usize,
    properties: Properties,
    geometry: Geometry,
}

#[derive(Serialize)]
struct Properties {
    region: usize,
    area: usize,
    colour: String,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "coordinates")]
enum Geometry {
    Polygon(Vec<Ring>),
    MultiPolygon(Vec<Vec<Ring>>),
}

/// Writes a feature for each region, in pixel coordinates, with the properties `region`, `area` and `colour`.
/// `polygons` and `regions` are the [polygons](super::polygons()) and [summary](super::summarize) of one label map.
///
/// # Errors
/// Those of `out`.
pub fn write_geojson(
    out: &mut dyn Write,
    polygons: &[Vec<Polygon>],
    regions: &[RegionSummary],
) -> Result<()> {
    let closed = |polygon: &Polygon| {
        polygon.rings().map(|ring| ring.iter().chain(ring.first()).copied().collect()).collect()
    };
    let feature = |(label, (pieces, region)): (usize, (&Vec<Polygon>, &RegionSummary))| Feature {
        id: label,
        properties: Properties { region: label, area: region.area, colour: hex(region.colour) },
        geometry: match pieces.as_slice() {
            [only] => Geometry::Polygon(closed(only)),
            pieces => Geometry::MultiPolygon(pieces.iter().map(closed).collect()),
        },
    };
    let features = polygons.iter().zip(regions).enumerate().map(feature).collect();
    Ok(serde_json::to_writer(out, &FeatureCollection { features })?)
}

/// Writes a path for each region, with the id `region-N` and filled with its mean colour.
/// The arguments are as for [`write_geojson`].
///
/// # Errors
/// Those of `out`.
pub fn write_svg(
    out: &mut dyn Write,
    size: Size,
    polygons: &[Vec<Polygon>],
    regions: &[RegionSummary],
) -> Result<()> {
    let Size { width, height } = size;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" fill-rule="evenodd" shape-rendering="crispEdges">"#
    )?;
    for (label, (pieces, region)) in polygons.iter().zip(regions).enumerate() {
        write!(out, r#"<path id="region-{label}" fill="{}" d=""#, hex(region.colour))?;
        for ring in pieces.iter().flat_map(Polygon::rings) {
            for (index, [x, y]) in ring.iter().enumerate() {
                write!(out, "{}{x},{y}", if index == 0 { 'M' } else { ' ' })?;
            }
            write!(out, "Z")?;
        }
        writeln!(out, r#""/>"#)?;
    }
    writeln!(out, "</svg>")
}

fn hex([red, green, blue]: [u8; 3]) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
