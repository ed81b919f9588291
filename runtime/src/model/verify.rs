//! Checks that everything a FlatBuffer refers to lies inside it.

use super::ModelError;
use super::flatbuffer::{Element, Kind, Layout, Table, locate_vector};

/// Tables and vectors may be shared, so a small file can describe a vast tree. The tree may have
/// this many elements for each byte of the file, which keeps every walk over it linear.
const ELEMENTS_PER_BYTE: usize = 4;
const FREE_ELEMENTS: usize = 1 << 20;

/// Verifies the whole buffer, and gives its root table.
pub fn root<'a, T: Element<'a>>(bytes: &'a [u8]) -> Result<T, ModelError> {
    Verifier { bytes, budget: most_elements(bytes) }.value(0, &T::KIND, "header")?;
    Ok(T::read(bytes, 0).unwrap_or_default())
}

/// How many elements a file may unfold into.
pub fn most_elements(bytes: &[u8]) -> usize {
    bytes.len().saturating_mul(ELEMENTS_PER_BYTE).saturating_add(FREE_ELEMENTS)
}

struct Verifier<'a> {
    bytes: &'a [u8],
    budget: usize,
}

impl Verifier<'_> {
    /// No schema here has a table that contains itself, so the recursion is shallow.
    fn value(&mut self, at: usize, kind: &Kind, owner: &'static str) -> Result<(), ModelError> {
        let size = self.bytes.len();
        let outside = |table| ModelError::Truncated { table, size };
        match *kind {
            Kind::Scalar(width) => {
                self.bytes.get(at..at + usize::from(width)).ok_or(outside(owner))?;
            }
            Kind::String => {
                let (start, len) = locate_vector(self.bytes, at, 1).ok_or(outside(owner))?;
                let _terminator = self.bytes.get(start + len).ok_or(outside(owner))?;
                self.spend(len)?;
            }
            Kind::Vector(element) => {
                let (start, len) =
                    locate_vector(self.bytes, at, element.size()).ok_or(outside(owner))?;
                match element {
                    // Weights are borrowed whole, and any copy of them is budgeted.
                    Kind::Scalar(1) if owner == "Buffer" => {}
                    Kind::Scalar(_) => self.spend(len)?,
                    _ => (0..len).try_for_each(|i| self.value(start + 4 * i, element, owner))?,
                }
            }
            Kind::Table(layout) => {
                self.table(Table::read(self.bytes, at).ok_or(outside(layout.name))?, layout)?;
            }
            // A member from a newer schema, which no accessor can reach.
            Kind::Union(_) => {}
        }
        self.spend(1)
    }

    fn table(&mut self, table: Table<'_>, layout: &Layout) -> Result<(), ModelError> {
        for &(slot, mut kind) in layout.fields {
            let Some(position) = table.locate(slot) else { continue };
            if let Kind::Union(members) = kind
                && let Some(tag) = table.tag(slot)
                && let Some(&(_, member)) = members.iter().find(|member| member.0 == tag)
            {
                kind = Kind::Table(member);
            }
            self.value(position, &kind, layout.name)?;
        }
        Ok(())
    }

    fn spend(&mut self, elements: usize) -> Result<(), ModelError> {
        self.budget = self.budget.checked_sub(elements).ok_or(ModelError::TooMuchSharing)?;
        Ok(())
    }
}
