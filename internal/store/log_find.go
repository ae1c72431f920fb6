package store

import (
	"database/sql"
	"encoding/json"
	"fmt"

	"sluice/domain"
)

// RequestKey names a row of the log.
type RequestKey struct {
	Tenant domain.TenantID
	ID     string
}

// StoredRequest is a row of the log, ended or open.
type StoredRequest struct {
	RequestKey
	Version int64
	Open    bool
	Record  []byte
}

// listKeys makes a table k (tenant_id, id) of some keys, whose text is the same whatever their number.
func listKeys(postgres bool, keys []RequestKey) (table string, args []any) {
	if postgres {
		tenants, ids := make([]int64, len(keys)), make([]string, len(keys))
		for i, key := range keys {
			tenants[i], ids[i] = int64(key.Tenant), key.ID
		}
		return "unnest($1::int8[], $2::text[]) AS k (tenant_id, id)", []any{tenants, ids}
	}
	byTenant := map[domain.TenantID][]string{}
	for _, key := range keys {
		byTenant[key.Tenant] = append(byTenant[key.Tenant], key.ID)
	}
	text, _ := json.Marshal(byTenant) // strings never fail
	return "(SELECT CAST(t.key AS INTEGER) AS tenant_id, i.value AS id FROM json_each($1) AS t, json_each(t.value) AS i) AS k", []any{string(text)}
}

// findQuery looks up each key by itself, whatever the database's statistics say.
func findQuery(postgres bool, keys []RequestKey) (query string, args []any) {
	list, args := listKeys(postgres, keys)
	from := list + " CROSS JOIN %s AS r WHERE r.tenant_id = k.tenant_id AND r.id = k.id"
	if postgres {
		from = list + ", LATERAL (SELECT * FROM %s WHERE (tenant_id, id) = (k.tenant_id, k.id) LIMIT 1) AS r"
	}
	one := "SELECT r.tenant_id, r.id, r.version, %s, r.record FROM " + from
	return fmt.Sprintf(one, "FALSE", "requests") + " UNION ALL " + fmt.Sprintf(one, "TRUE", "open_requests"), args
}

func scanRequests(rows *sql.Rows) (all []StoredRequest, err error) {
	var row StoredRequest
	err = scanRows(rows, func() error { all = append(all, row); return nil }, &row.Tenant, &row.ID, &row.Version, &row.Open, &row.Record)
	return all, err
}
