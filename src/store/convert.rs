//! Conversions between stored types and working types.

use std::collections::BTreeMap;

/// The stored form of a working type.
pub(super) trait Stored {
    type Working;

    /// Converts a working value for storing.
    fn of(working: &Self::Working) -> Self;
    /// Converts a stored value for use.
    fn open(self) -> Self::Working;
}

/// Declares stored structs whose fields have the names of a working struct's. When that one changes, this
/// stops compiling, and the conversion must be written out.
macro_rules! stored {
    ($(
        $(#[$attribute:meta])*
        struct $name:ident for $working:ty {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty),* $(,)?
        }
    )*) => {$(
        #[derive(serde::Deserialize, serde::Serialize)]
        $(#[$attribute])*
        pub(in crate::store) struct $name {
            $($(#[$field_attribute])* pub $field: $type),*
        }

        impl Stored for $name {
            type Working = $working;

            fn of(working: &$working) -> Self {
                Self { $($field: Stored::of(&working.$field)),* }
            }

            fn open(self) -> $working {
                Self::Working { $($field: self.$field.open()),* }
            }
        }
    )*};
}
pub(super) use stored;

macro_rules! stored_as_they_are {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            type Working = Self;

            fn of(working: &Self) -> Self {
                working.to_owned()
            }

            fn open(self) -> Self {
                self
            }
        }
    )*};
}

stored_as_they_are!(bool, u8, u16, u64, usize, i64, f64, String, [f64; 2], [usize; 3], [u8; 16]);

impl<S: Stored> Stored for Vec<S> {
    type Working = Vec<S::Working>;

    fn of(working: &Self::Working) -> Self {
        working.iter().map(S::of).collect()
    }

    fn open(self) -> Self::Working {
        self.into_iter().map(S::open).collect()
    }
}

impl<S: Stored> Stored for Option<S> {
    type Working = Option<S::Working>;

    fn of(working: &Self::Working) -> Self {
        working.as_ref().map(S::of)
    }

    fn open(self) -> Self::Working {
        self.map(S::open)
    }
}

impl<A: Stored, B: Stored> Stored for (A, B) {
    type Working = (A::Working, B::Working);

    fn of((first, second): &Self::Working) -> Self {
        (A::of(first), B::of(second))
    }

    fn open(self) -> Self::Working {
        (self.0.open(), self.1.open())
    }
}

impl<S: Stored> Stored for BTreeMap<String, S> {
    type Working = BTreeMap<String, S::Working>;

    fn of(working: &Self::Working) -> Self {
        working.iter().map(|(key, value)| (key.clone(), S::of(value))).collect()
    }

    fn open(self) -> Self::Working {
        self.into_iter().map(|(key, value)| (key, value.open())).collect()
    }
}
