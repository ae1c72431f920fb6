package store

import (
	"context"
	"fmt"

	"sluice/domain"
)

// SaveLearnt keeps what the limiter has learnt about some accounts, in one transaction. It skips deleted tenants.
func (s *Store) SaveLearnt(ctx context.Context, all []domain.Learnt) error {
	return s.WriteBatch(ctx, func(w *Batch) error {
		hold := ""
		if w.postgres {
			hold = "FOR KEY SHARE" // or a deletion of the tenant could take these rows in another order
		}
		upsert := "INSERT INTO learnt (tenant_id, name, state) SELECT id, $2, $3 FROM tenants WHERE id = $1 " + hold +
			" ON CONFLICT (tenant_id, name) DO UPDATE SET state = excluded.state"
		for _, learnt := range all {
			if err := w.exec(upsert, int64(learnt.Tenant), learnt.Account, learnt.State); err != nil {
				return err
			}
		}
		return nil
	})
}

// LoadLearnt returns all that SaveLearnt kept for the tenant, by account.
func (s *Store) LoadLearnt(ctx context.Context, tenant domain.TenantID) (map[string][]byte, error) {
	var rows []struct {
		Name  string
		State []byte
	}
	if err := s.Read(ctx).Raw("SELECT name, state FROM learnt WHERE tenant_id = ?", tenant).Scan(&rows).Error; err != nil {
		return nil, fmt.Errorf("load what was learnt: %w", err)
	}
	learnt := make(map[string][]byte, len(rows))
	for _, row := range rows {
		learnt[row.Name] = row.State
	}
	return learnt, nil
}
