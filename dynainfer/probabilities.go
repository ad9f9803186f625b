package dynainfer

import "context"

// Probabilities returns a row for each trajectory, with the probability of each of the
// model's environments. One that changes environment has the share of its samples in each.
func (m *Model) Probabilities(ctx context.Context, data *Dataset, q Query) ([][]float64, error) {
	query, _, err := m.open(ctx, data, q, false)
	if err != nil {
		return nil, err
	}
	defer query.Engine.Close()
	return query.Probabilities()
}
