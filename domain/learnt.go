package domain

// Learnt is what the limiter has found out about one account, in its own encoding.
type Learnt struct {
	Tenant  TenantID
	Account string
	State   []byte
}
