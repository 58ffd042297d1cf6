use super::{Anchor, BAND_OPACITY, Colour, Drawing, Label, Point, Shape};

impl Drawing {
    pub fn svg(&self, title: &str) -> String {
        let (width, height) = (self.width.ceil(), self.height.ceil());
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{width}pt\" \
             height=\"{height}pt\" viewBox=\"0 0 {width} {height}\" stroke-linejoin=\"round\" \
             font-family=\"'DejaVu Sans Condensed', Arial, Helvetica, sans-serif\">\n\
             <title>{}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n",
            escape(title)
        );
        svg.extend(self.shapes.iter().map(shape));
        svg.extend(self.labels.iter().map(label));
        svg + "</svg>\n"
    }
}

fn shape(shape: &Shape) -> String {
    let (points, paint) = match shape {
        Shape::Line(points, pen) => {
            let mut paint = format!(
                "fill=\"none\" stroke=\"{}\" stroke-width=\"{}\"",
                hex(pen.colour),
                pen.width
            );
            if !pen.dashes.is_empty() {
                let dashes: Vec<_> = pen.dashes.iter().map(f32::to_string).collect();
                paint += &format!(" stroke-dasharray=\"{}\"", dashes.join(" "));
            }
            (points, paint)
        }
        Shape::Area(points, colour) => (points, format!("fill=\"{}\"", hex(*colour))),
        Shape::Band(points, colour) => {
            (points, format!("fill=\"{}\" fill-opacity=\"{BAND_OPACITY}\"", hex(*colour)))
        }
    };
    let points: Vec<_> = points.iter().map(|at| point(*at)).collect();
    format!("<path d=\"M{}\" {paint}/>\n", points.join(" "))
}

fn label(label: &Label) -> String {
    let anchor = match label.anchor {
        Anchor::Start => "start",
        Anchor::Middle => "middle",
        Anchor::End => "end",
    };
    format!(
        "<text transform=\"translate({}){}\" font-size=\"{}\" text-anchor=\"{anchor}\" fill=\"{}\">{}</text>\n",
        point(label.baseline(0.0)),
        if label.turned { " rotate(-90)" } else { "" },
        label.size,
        hex(label.colour),
        escape(&label.text),
    )
}

fn escape(text: &str) -> String {
    // XML has no way to write these characters.
    let text = text.replace(|c| matches!(c, '\0'..' ' | '\u{fffe}' | '\u{ffff}'), " ");
    maud::html! { (text) }.into_string()
}

fn point((x, y): Point) -> String {
    format!("{x:.2},{y:.2}")
}

fn hex(colour: Colour) -> String {
    format!("#{:06x}", colour.0)
}
