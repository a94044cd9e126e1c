//! Many short texts in one allocation.

/// A list of texts, stored end to end.
#[derive(Clone, Default)]
pub struct Texts {
    text: String,
    ends: Vec<u32>,
}

impl Texts {
    /// Adds a text, unless that would take them all past 4 GiB.
    #[must_use]
    #[inline]
    pub fn push(&mut self, text: &str) -> bool {
        let Ok(end) = u32::try_from(self.text.len() + text.len()) else { return false };
        self.text.push_str(text);
        self.ends.push(end);
        true
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start as usize..self.ends[index] as usize]
    }

    pub fn remove(&mut self, index: usize) {
        let length = self.get(index).len();
        let end = self.ends.remove(index) as usize;
        self.text.drain(end - length..end);
        for end in &mut self.ends[index..] {
            *end -= length as u32;
        }
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
    }
}
