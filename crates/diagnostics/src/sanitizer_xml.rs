//! Reads what `compute-sanitizer --xml` saves, one record at a time.

use crate::record::{Frame, Record};
use quick_xml::{Reader, escape::unescape, events::Event};

/// `xml` is one `<record>` element. Text between its elements, such as a CI's timestamps, is ignored.
pub(crate) fn record(xml: &str) -> Option<Record> {
    let (mut reader, mut record) = (Reader::from_str(xml), Record::default());
    let (mut content_start, mut in_host_stack) = (0, false);
    let (mut function, mut path, mut line) = ("", "", 0);
    loop {
        let before = reader.buffer_position() as usize;
        let name = match reader.read_event().ok()? {
            Event::Start(start) => {
                in_host_stack |= start.name().as_ref() == b"hostStack";
                if in_host_stack && !record.wants_host_frame() {
                    break;
                }
                content_start = reader.buffer_position() as usize;
                continue;
            }
            Event::End(end) => end,
            Event::Eof => break,
            _ => continue,
        };
        let content = xml.get(content_start..before).unwrap_or_default();
        let text = |raw| unescape(raw).unwrap_or_default();
        match name.name().as_ref() {
            b"text" | b"exception" if record.headline.is_empty() => {
                record.headline = Record::new(&text(content)).headline;
            }
            b"type" if record.headline == "Barrier error" => record.details = text(content).into_owned(),
            b"count" => record.hazards = record.hazards.saturating_add(content.parse().unwrap_or(0)),
            b"func" => function = content,
            b"path" => path = content,
            b"line" => line = content.parse().unwrap_or(0),
            b"where" | b"frame" => {
                let frame = Frame::new(&text(function), &text(path), line);
                if in_host_stack {
                    record.add_host_frame(frame)
                } else {
                    record.add_device_frame(frame)
                }
                (function, path, line) = ("", "", 0);
            }
            _ => {}
        }
    }
    (!record.headline.is_empty()).then_some(record)
}
