//! Precision-recall plots with lines of equal F.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{PrecisionRecall, Summary};

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const ISO_F: RGBColor = RGBColor(0, 158, 115);

/// One method's line in a plot.
#[derive(Clone, Debug)]
pub struct Curve {
    method: String,
    points: Vec<PrecisionRecall>,
    best: PrecisionRecall,
}

impl Curve {
    /// Any curve. Its dot is at the point of largest F.
    pub fn of_points(method: &str, points: &[PrecisionRecall]) -> Self {
        let best = points.iter().copied().max_by(|a, b| a.f().total_cmp(&b.f())).unwrap_or_default();
        Self { method: method.into(), points: points.to_vec(), best }
    }

    /// The boundary curve of `summary`, if it has one.
    pub fn fb(method: &str, summary: &Summary) -> Option<Self> {
        // A threshold that leaves no boundary has a precision of 0 only by convention.
        let drawn = summary.rows.iter().filter_map(|row| row.boundary).filter(|counts| counts.total_test > 0);
        let points = drawn.map(|counts| counts.precision_recall()).collect();
        Some(Self { method: method.into(), points, best: summary.fb?.ods_point? })
    }

    /// The objects-and-parts curve of `summary`, if it has one.
    pub fn fop(method: &str, summary: &Summary) -> Option<Self> {
        let points = summary.rows.iter().filter_map(|row| Some(row.regions?.fop)).collect();
        Some(Self { method: method.into(), points, best: summary.fop?.ods_point? })
    }
}

/// Draws `curves` as an SVG document, each with a dot at its ODS point.
pub fn plot_svg(title: &str, curves: &[Curve]) -> String {
    let mut svg = String::new();
    draw(&SVGBackend::with_string(&mut svg, (660, 660)).into_drawing_area(), title, curves)
        .expect("drawing into a string does not fail");
    svg
}

fn draw(
    page: &DrawingArea<SVGBackend<'_>, Shift>,
    title: &str,
    curves: &[Curve],
) -> Result<(), DrawingAreaErrorKind<std::io::Error>> {
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(page)
        .caption(printable(title), ("sans-serif", 24))
        .margin(12)
        .margin_right(48)
        .x_label_area_size(50)
        .y_label_area_size(56)
        .build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .label_style(("sans-serif", 16))
        .x_desc("Recall")
        .y_desc("Precision")
        .draw()?;

    for f in (1..10).map(|tenths| f64::from(tenths) / 10.0) {
        // The line is symmetric about the diagonal, so its flat half is mirrored to give the steep one.
        let recalls = (0..=12).map(|step| f.powf(f64::from(step) / 12.0));
        let lower: Vec<_> = recalls.map(|recall| (recall, f * recall / (2.0 * recall - f))).collect();
        let upper = lower.iter().rev().map(|&(recall, precision)| (precision, recall));
        chart.draw_series(LineSeries::new(lower.iter().copied().chain(upper), ISO_F.mix(0.45)))?;
        let (x, y) = chart.backend_coord(&lower[0]);
        page.draw(&Text::new(
            format!("F {f}"),
            (x + 5, y - 5),
            ("sans-serif", 14).into_font().color(&ISO_F),
        ))?;
    }

    let place = |point: &PrecisionRecall| (point.recall, point.precision);
    for (curve, colour) in curves.iter().zip(COLOURS.into_iter().cycle()) {
        let line = colour.stroke_width(2);
        chart
            .draw_series(LineSeries::new(curve.points.iter().map(place), line))?
            .label(format!("[F = {:.3}] {}", curve.best.f(), printable(&curve.method)))
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
        chart.draw_series([Circle::new(place(&curve.best), 5, colour.filled())])?;
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerLeft)
        .label_font(("sans-serif", 16))
        .background_style(WHITE.mix(0.9))
        .border_style(BLACK.mix(0.3))
        .draw()?;
    page.present()
}

/// plotters escapes markup, but XML has no escape for control characters.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
