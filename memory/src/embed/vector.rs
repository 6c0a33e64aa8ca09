//! Unit vectors in 8 bits, and their signs, which are enough to shortlist neighbours.

pub const DIMENSIONS: usize = 384;
/// No component of the model's unit vectors is much over 0.25, so this uses the whole byte.
const SCALE: f32 = 400.0;
const SAMPLED: usize = 16_000;

#[derive(Clone, PartialEq)]
pub struct Vector([i8; DIMENSIONS]);

/// One bit for each dimension.
#[derive(Clone, Copy)]
pub struct Signs([u64; DIMENSIONS / 64]);

impl Vector {
    /// Points the same way as `components`.
    pub fn towards(components: &[f32; DIMENSIONS]) -> Self {
        let length = components.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        Self(components.map(|x| (x / length * SCALE).round() as i8))
    }

    pub fn components(&self) -> impl Iterator<Item = f32> {
        self.0.iter().map(|&x| f32::from(x) / SCALE)
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        let dot: i32 =
            self.0.iter().zip(&other.0).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
        (dot as f32 / (SCALE * SCALE)).min(1.0)
    }

    pub fn signs(&self) -> Signs {
        let (words, _) = self.0.as_chunks::<64>();
        let bits = |word: &[i8; 64]| word.iter().fold(0, |bits, &x| bits << 1 | u64::from(x > 0));
        Signs(std::array::from_fn(|index| bits(&words[index])))
    }

    pub fn encode(vectors: &[Self]) -> Vec<u8> {
        vectors.iter().flat_map(|vector| vector.0.map(i8::cast_unsigned)).collect()
    }

    pub fn decode(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.as_chunks().0.iter().map(|vector| Self(vector.map(u8::cast_signed)))
    }
}

impl Signs {
    /// The positions of about `count` of `all` that differ from these in the fewest bits.
    pub fn nearest(&self, all: &[Self], count: usize) -> Vec<usize> {
        let distances = self.distances(all);
        let mut at_distance = [0; DIMENSIONS + 1];
        // Of many, a sample tells the limit well enough.
        let step = (all.len() / SAMPLED).clamp(1, count.div_ceil(100).max(1));
        distances.iter().step_by(step).for_each(|&one| at_distance[usize::from(one)] += step);
        let mut within = 0;
        let enough = at_distance.iter().position(|more| {
            within += more;
            within >= count
        });
        let limit = enough.unwrap_or(DIMENSIONS) as u16;
        let near = distances.iter().enumerate().filter(|(_, distance)| **distance <= limit);
        near.map(|(position, _)| position).collect()
    }

    /// Whether their vectors' cosine may be 0.4 or more.
    pub fn is_near(&self, other: &Self) -> bool {
        const NEAR_BITS: u32 = 155;
        self.0.iter().zip(&other.0).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>() <= NEAR_BITS
    }

    fn distances(&self, all: &[Self]) -> Vec<u16> {
        // The default x86-64 target may not assume the instruction that counts bits.
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("popcnt") {
            #[target_feature(enable = "popcnt")]
            fn with_popcnt(query: &Signs, all: &[Signs]) -> Vec<u16> {
                query.count_differences(all)
            }
            // SAFETY: the processor has the feature, as was just checked.
            return unsafe { with_popcnt(self, all) };
        }
        self.count_differences(all)
    }

    /// Plain loops, because a closure would be compiled without the caller's target features.
    #[inline(always)]
    fn count_differences(&self, all: &[Self]) -> Vec<u16> {
        let mut distances = vec![0; all.len()];
        for (distance, other) in distances.iter_mut().zip(all) {
            for (a, b) in self.0.iter().zip(&other.0) {
                *distance += (a ^ b).count_ones() as u16;
            }
        }
        distances
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn components() -> impl Strategy<Value = [f32; DIMENSIONS]> {
        prop::array::uniform(-1.0f32..1.0)
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn eight_bits_keep_the_cosine(a in components(), noise in components(), share in 0.0f32..3.0) {
            let b: [f32; DIMENSIONS] = std::array::from_fn(|at| a[at] + share * noise[at]);
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let exact = dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt();
            let stored = Vector::decode(&Vector::encode(&[Vector::towards(&a)])).next().unwrap();
            prop_assert!((stored.cosine(&Vector::towards(&b)) - exact).abs() < 0.01);
        }

        #[test]
        fn signs_find_a_vector_among_others(all in prop::collection::vec(components(), 2..9)) {
            let signs: Vec<Signs> = all.iter().map(|one| Vector::towards(one).signs()).collect();
            prop_assert_eq!(signs[1].nearest(&signs, 1), vec![1]);
        }
    }
}
