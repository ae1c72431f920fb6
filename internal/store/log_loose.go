package store

import "database/sql"

// looseSize is about how many requests a tenant's roll-ups may lack.
const looseSize = 64

var intoLoose = newInsertion("loose_requests", "", "record bytea")

// MayKeepLoose reports whether the requests that Lock was told of are too few, with those before them, to be worth rolling up.
// The tenant's ID keeps tenants of the same pace from all coming due in one batch.
func (w *TenantLog) MayKeepLoose() bool {
	return (w.written+int64(w.tenant))%looseSize >= int64(w.adding)
}

// KeepLoose stores the records of ended requests that the roll-ups lack.
func (w *Batch) KeepLoose(entries []LogEntry) error {
	in := w.inserter(intoLoose)
	for _, e := range entries {
		in.add(int64(e.Request.Tenant), e.Record)
	}
	return in.finish()
}

// TakeLoose removes the loose records, and passes each to fn.
func (w *TenantLog) TakeLoose(fn func(record []byte) error) error {
	return w.take(fn, "DELETE FROM loose_requests WHERE tenant_id = $1 RETURNING record", int64(w.tenant))
}

// Loose passes each loose record to fn.
func (r *LogReader) Loose(fn func(record []byte) error) error {
	var record sql.RawBytes
	return eachRow(r.tx.Raw("SELECT record FROM loose_requests WHERE tenant_id = ?", r.tenant), func() error { return fn(record) }, &record)
}
