//! Interning: each distinct value is stored once, and events refer to it by a `u32` index.

use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

/// An index into a [`Pool`]. Indices are dense, so a `Vec` can hold something for each.
pub trait Id: Copy {
    /// The id at this position of its pool.
    fn at(index: usize) -> Self;
    /// The position of this id in its pool.
    fn index(self) -> usize;
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $crate::pool::Id for $name {
            #[inline]
            fn at(index: usize) -> Self {
                Self(index as u32)
            }
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use id;

id!(
    /// A string in [`Names`].
    NameId
);

/// Distinct values, in the order in which they were first seen.
#[derive(Clone, Debug)]
pub struct Pool<I, T> {
    values: Vec<T>,
    ids: FxHashMap<T, I>,
}

impl<I, T> Default for Pool<I, T> {
    fn default() -> Self {
        Self { values: Vec::new(), ids: FxHashMap::default() }
    }
}

impl<I: Id, T: Clone + Eq + Hash> Pool<I, T> {
    /// The id of `value`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, value: T) -> I {
        if let Some(&id) = self.ids.get(&value) {
            return id;
        }
        let id = I::at(self.values.len());
        self.values.push(value.clone());
        self.ids.insert(value, id);
        id
    }

    /// All values, in the order of their ids.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All values with their ids.
    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.values.iter().enumerate().map(|(index, value)| (I::at(index), value))
    }

    /// Something worked out once for each value, to be looked up by [`Id::index`].
    pub fn map<U>(&self, each: impl FnMut(&T) -> U) -> Vec<U> {
        self.values.iter().map(each).collect()
    }
}

impl<I: Id, T> Index<I> for Pool<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.values[id.index()]
    }
}

/// The names of kernels, calls and ranges. They come from the file, so they are untrusted text.
#[derive(Clone, Debug, Default)]
pub struct Names(Pool<NameId, Arc<str>>);

impl Names {
    /// The id of `name`, which is added if it is new.
    pub fn intern(&mut self, name: &str) -> NameId {
        match self.0.ids.get(name) {
            Some(&id) => id,
            None => self.0.intern(name.into()),
        }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.values.len()
    }

    /// Something worked out once for each name, to be looked up by [`Id::index`].
    pub fn map<U>(&self, mut each: impl FnMut(&str) -> U) -> Vec<U> {
        self.0.map(|name| each(name))
    }
}

impl Index<NameId> for Names {
    type Output = str;

    fn index(&self, id: NameId) -> &str {
        &self.0[id]
    }
}
