//! XML as nested elements and their text. Only the five built-in entities exist, so none is fetched or multiplied.

use std::borrow::Cow;

use quick_xml::XmlVersion;
use quick_xml::errors::IllFormedError;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};

use crate::text::{Lines, error_at};
use crate::{Error, Result, error::excerpt, limits};

pub(super) struct Events<'a> {
    pub text: &'a str,
    parser: quick_xml::Reader<&'a [u8]>,
    lines: Lines<'a>,
    depth: usize,
    /// Whether the last element was `<empty/>`, whose end is yet to be reported.
    in_empty: bool,
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, parser: quick_xml::Reader::from_str(text), lines: Lines::new(text), depth: 0, in_empty: false }
    }

    pub fn offset(&self) -> usize {
        self.parser.buffer_position() as usize
    }

    pub fn line(&mut self) -> u32 {
        self.lines.at(self.offset())
    }

    /// Enters the next child of the current element, or leaves the element. `text` gets the text on the way.
    #[inline]
    pub fn child(&mut self, text: &mut Cow<'a, str>) -> Result<Option<BytesStart<'a>>> {
        if std::mem::take(&mut self.in_empty) {
            return Ok(None);
        }
        *text = Cow::Borrowed("");
        loop {
            let event = self.parser.read_event();
            let piece = match event.map_err(|error| {
                error_at(self.text, self.parser.error_position() as usize, self.describe_error(&error))
            })? {
                Event::Start(start) => {
                    self.depth += 1;
                    return limits::check_depth(self.depth).map(|()| Some(start));
                }
                Event::Empty(start) => {
                    self.in_empty = true;
                    return Ok(Some(start));
                }
                Event::End(_) => {
                    self.depth -= 1;
                    return Ok(None);
                }
                Event::Eof if self.depth > 0 => {
                    return Err(invalid("the file ends inside an element; it may be cut short"));
                }
                Event::Eof => return Ok(None),
                Event::Text(piece) => piece.xml10_content(),
                Event::CData(piece) => piece.xml10_content(),
                Event::GeneralRef(reference) => resolve(&reference)?,
                Event::DocType(declarations) if declarations.contains("<!ENTITY") => {
                    return Err(Error::new(
                        "the DOCTYPE declares entities, which are not read; replace them by their text",
                    ));
                }
                Event::DocType(_) | Event::Decl(_) | Event::PI(_) | Event::Comment(_) => continue,
            };
            if text.is_empty() { *text = piece } else { text.to_mut().push_str(&piece) }
        }
    }

    fn describe_error(&self, error: &quick_xml::Error) -> Error {
        let rest = self.text.get(self.parser.error_position() as usize..).unwrap_or_default();
        let found = excerpt(rest).lines().next().unwrap_or_default();
        invalid(match error {
            quick_xml::Error::IllFormed(IllFormedError::MismatchedEndTag { expected, found }) => {
                format!("found </{}> where </{}> was expected; correct the end tag", excerpt(found), excerpt(expected))
            }
            _ => format!("malformed markup at `{found}`; complete it, or write < and & in text as &lt; and &amp;"),
        })
    }

    /// As [`Self::child`], where text does not matter.
    pub fn next_child(&mut self) -> Result<Option<BytesStart<'a>>> {
        self.child(&mut Cow::Borrowed(""))
    }

    /// Leaves the current element.
    pub fn skip(&mut self) -> Result<()> {
        while self.next_child()?.is_some() {
            self.skip()?;
        }
        Ok(())
    }

    /// Leaves the current element, and returns its markup from `start` on.
    pub fn skip_from(&mut self, start: usize) -> Result<&'a str> {
        self.skip()?;
        let content = &self.text[start..self.offset()];
        Ok(&content[..content.rfind("</").unwrap_or(0)])
    }
}

fn resolve(reference: &BytesRef) -> Result<Cow<'static, str>> {
    match &**reference {
        // XML forbids these, but .NET writes them.
        "#x0" => Ok("\0".into()),
        "#xFFFE" => Ok("\u{FFFE}".into()),
        "#xFFFF" => Ok("\u{FFFF}".into()),
        name => match reference
            .resolve_char_ref()
            .map_err(|_| invalid(format!("&{}; is not a character; remove or correct it", excerpt(name))))?
        {
            Some(c) => Ok(c.to_string().into()),
            None => resolve_xml_entity(name).map(Cow::Borrowed).ok_or_else(|| {
                invalid(format!("unknown entity &{}; write the character itself, or & as &amp;", excerpt(name)))
            }),
        },
    }
}

/// An element's attributes, as names and values.
pub(super) fn attributes<'e>(element: &'e BytesStart) -> impl Iterator<Item = Result<(&'e str, Cow<'e, str>)>> {
    let mut attributes = element.attributes();
    // The check for repeats is quadratic, and a repeated column is caught later.
    attributes.with_checks(false);
    let create_error =
        || invalid(format!("malformed attribute in <{}>; write name=\"value\", with & as &amp;", excerpt(element)));
    attributes.map(move |attribute| {
        let attribute = attribute.map_err(|_| create_error())?;
        Ok((attribute.key.0, attribute.normalized_value(XmlVersion::Implicit1_0).map_err(|_| create_error())?))
    })
}

/// A name without its namespace prefix.
#[inline]
pub(super) fn local(name: &str) -> &str {
    name.bytes().position(|byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

pub(super) fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("invalid XML: {cause}"))
}
