//! The innermost function, inlined or not, of each instruction.
//!
//! A chain follows the tree of entries and not their ranges. So a wrapper with no code of its own stays in it, and
//! inlined code outside a parent whose range is too short, as ocloc 22.43 writes it, still finds that parent.

use std::ops::Range;

use gimli::AttributeValue;

use super::canvas::{Canvas, Layer};
use super::files::Files;
use super::functions::{Functions, Link};
use super::{Broken, Dwarf, Unit};
use crate::module::Reader;
use crate::table::{Chains, Frame, FrameId, FunctionId, MAX_CHAIN};

/// The function that a scope's code belongs to, and the frame that it was inlined into.
type Context = (Option<FunctionId>, Option<FrameId>);

struct Scope {
    function: Link,
    /// Only inlined code has one.
    parent: Option<usize>,
    depth: usize,
    call_file: Option<u64>,
    call_line: u32,
    call_column: u32,
    /// Its part of the list of spans.
    spans: Range<usize>,
    /// From its first instruction to its last.
    hull: Range<u32>,
    context: Option<Context>,
}

pub struct Scopes {
    scopes: Vec<Scope>,
    layer: Layer,
    pub outside_parent: bool,
}

impl Scopes {
    pub fn none(canvas: &Canvas<'_>) -> Self {
        Self { scopes: Vec::new(), layer: Layer::new(canvas), outside_parent: false }
    }

    pub fn at(&self, instruction: usize) -> Option<usize> {
        self.layer.get(instruction)
    }

    pub fn context<'data>(
        &mut self,
        scope: Option<usize>,
        functions: &mut Functions<'_, 'data>,
        files: &mut Files<'_, 'data>,
        chains: &mut Chains,
    ) -> Context {
        let Some(index) = scope else { return (None, None) };
        if let Some(known) = self.scopes[index].context {
            return known;
        }
        let outer = self.scopes[index].parent.map(|parent| self.context(Some(parent), functions, files, chains));
        let scope = &mut self.scopes[index];
        // A call site with no file is no frame.
        let caller =
            outer.and_then(|(function, parent)| match scope.call_file.and_then(|file| files.id(file, chains)) {
                Some(file) => Some(chains.frame(Frame {
                    file,
                    line: scope.call_line,
                    column: scope.call_column,
                    function,
                    parent,
                })),
                None => parent,
            });
        *scope.context.insert((Some(functions.id(scope.function, files, chains)), caller))
    }
}

pub fn paint<'data>(dwarf: &Dwarf<'data>, unit: &Unit<'data>, canvas: &Canvas<'_>) -> Result<Scopes, Broken> {
    let mut found = Scopes::none(canvas);
    let mut reader = RangeReader { dwarf, unit, canvas, spans: Vec::new(), budget: 1_000_000 + 64 * canvas.len() };
    // The scopes that hold the current entry, with their depths in the tree.
    let mut open: Vec<(isize, usize)> = Vec::new();
    let (mut entries, mut in_function, mut covered) = (unit.entries_raw(None)?, Layer::new(canvas), 0);
    while !entries.is_empty() {
        let (depth, offset) = (entries.next_depth(), entries.next_offset());
        while open.pop_if(|(at, _)| *at >= depth).is_some() {}
        let Some(abbreviation) = entries.read_abbreviation()? else { continue };
        let is_inlined = abbreviation.tag() == gimli::DW_TAG_inlined_subroutine;
        let has_code =
            |spec: &gimli::AttributeSpecification| matches!(spec.name(), gimli::DW_AT_low_pc | gimli::DW_AT_ranges);
        let is_function =
            abbreviation.tag() == gimli::DW_TAG_subprogram && abbreviation.attributes().iter().any(has_code);
        if !is_inlined && !is_function {
            // Types and declarations are most of a unit and follow the code, so stop once every instruction has a function.
            if open.is_empty() && covered == canvas.len() {
                break;
            }
            entries.skip_attributes(abbreviation.attributes())?;
            continue;
        }
        let parent = open.last().map(|&(_, index)| index).filter(|_| is_inlined);
        let mut scope = Scope {
            function: Link::Here(offset.0),
            parent,
            depth: parent.map_or(0, |parent| found.scopes[parent].depth + 1),
            call_file: None,
            call_line: 0,
            call_column: 0,
            spans: reader.spans.len()..0,
            hull: 0..0,
            context: None,
        };
        if scope.depth >= MAX_CHAIN {
            return Err(Broken(format!("calls are inlined more than {MAX_CHAIN} deep")));
        }
        let (mut low, mut high) = (None, None);
        for &spec in abbreviation.attributes() {
            let attribute = entries.read_attribute_inline(spec)?;
            let number = || attribute.udata_value().and_then(|value| u32::try_from(value).ok()).unwrap_or(0);
            match attribute.name() {
                gimli::DW_AT_low_pc => low = dwarf.attr_address(unit, attribute.value())?,
                gimli::DW_AT_high_pc => high = Some(attribute.value()),
                gimli::DW_AT_ranges => reader.list(attribute.value())?,
                gimli::DW_AT_call_file => scope.call_file = attribute.udata_value(),
                gimli::DW_AT_call_line => scope.call_line = number(),
                gimli::DW_AT_call_column => scope.call_column = number(),
                gimli::DW_AT_abstract_origin => scope.function = Link::of(&attribute.value()).unwrap_or(scope.function),
                _ => {}
            }
        }
        if let (Some(low), Some(high)) = (low, high) {
            reader.pair(low, high)?;
        }
        scope.spans.end = reader.spans.len();
        let spans = &reader.spans[scope.spans.clone()];
        scope.hull = spans.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        match parent.map(|parent| &found.scopes[parent].hull) {
            Some(outer) if outer.is_empty() || spans.is_empty() => {}
            Some(outer) => found.outside_parent |= scope.hull.start < outer.start || scope.hull.end > outer.end,
            None => covered += spans.iter().map(|span| in_function.paint(span.clone(), 0)).sum::<usize>(),
        }
        open.push((depth, found.scopes.len()));
        found.scopes.push(scope);
    }
    // Inlined code goes over the functions, and of two inlined scopes the later, which a child always is.
    for is_inlined in [true, false] {
        for (index, scope) in found.scopes.iter().enumerate().rev().filter(|(_, scope)| (scope.depth > 0) == is_inlined)
        {
            for span in &reader.spans[scope.spans.clone()] {
                found.layer.paint(span.clone(), index as u32);
            }
        }
    }
    Ok(found)
}

struct RangeReader<'a, 'data> {
    dwarf: &'a Dwarf<'data>,
    unit: &'a Unit<'data>,
    canvas: &'a Canvas<'a>,
    spans: Vec<Range<u32>>,
    /// Entries can share one long list, so the work is capped by the size of the code.
    budget: usize,
}

impl<'data> RangeReader<'_, 'data> {
    fn add(&mut self, begin: u64, end: u64) {
        let span = self.canvas.span(begin, end);
        self.spans.extend((!span.is_empty()).then_some(span));
    }

    fn pair(&mut self, low: u64, high: AttributeValue<Reader<'data>>) -> gimli::Result<()> {
        let end = match high.udata_value() {
            Some(length) => low.checked_add(length),
            None => self.dwarf.attr_address(self.unit, high)?,
        };
        self.add(low, end.unwrap_or(low));
        Ok(())
    }

    fn list(&mut self, value: AttributeValue<Reader<'data>>) -> Result<(), Broken> {
        let Some(mut ranges) = self.dwarf.attr_ranges(self.unit, value)? else { return Ok(()) };
        while let Some(entry) = ranges.next_raw()? {
            self.budget =
                self.budget.checked_sub(1).ok_or_else(|| Broken("it has far more ranges than code".into()))?;
            if let Some(range) = ranges.convert_raw(entry)? {
                self.add(range.begin, range.end);
            }
        }
        Ok(())
    }
}
