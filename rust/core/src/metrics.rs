//! The area under the ROC curve. Higher scores mean cases, and ties count half.

/// For a case, the share of controls below it; for a control, the share of cases above it.
/// Either class's mean is the AUC, and their spread gives DeLong's variance.
pub fn placements(scores: &[f64], is_case: &[bool]) -> Vec<f64> {
    let mut order: Vec<(f64, usize)> = scores.iter().copied().zip(0..).collect();
    order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let cases = is_case.iter().filter(|&&case| case).count() as f64;
    let controls = is_case.len() as f64 - cases;
    let (mut cases_below, mut controls_below) = (0.0, 0.0);
    let mut placements = vec![0.0; scores.len()];
    for tied in order.chunk_by(|a, b| a.0 == b.0) {
        let tied_cases = tied.iter().filter(|(_, sample)| is_case[*sample]).count() as f64;
        let tied_controls = tied.len() as f64 - tied_cases;
        let of_case = (controls_below + tied_controls / 2.0) / controls;
        let of_control = 1.0 - (cases_below + tied_cases / 2.0) / cases;
        for &(_, sample) in tied {
            placements[sample] = if is_case[sample] { of_case } else { of_control };
        }
        cases_below += tied_cases;
        controls_below += tied_controls;
    }
    placements
}

/// NaN unless both classes are present.
pub fn auc(scores: &[f64], is_case: &[bool]) -> f64 {
    let placements = placements(scores, is_case);
    let of_cases = || placements.iter().zip(is_case).filter(|(_, case)| **case);
    of_cases().map(|(placement, _)| placement).sum::<f64>() / of_cases().count() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_half() {
        assert_eq!(auc(&[0.0, 1.0, 1.0, 2.0], &[false, false, true, true]), 0.875);
        assert_eq!(auc(&[0.0, -0.0], &[false, true]), 0.5);
    }
}
