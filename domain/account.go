package domain

import (
	"cmp"
	"time"
)

// Provider is who serves an account. It decides the default counting and refill rules.
type Provider string

// The providers.
const (
	OpenAI           Provider = "openai"
	Anthropic        Provider = "anthropic"
	Gemini           Provider = "gemini"
	AzureOpenAI      Provider = "azure-openai"
	OpenAICompatible Provider = "openai-compatible"
)

// API is a wire format. Its name is also the first segment of its proxy path.
type API string

// The APIs.
const (
	OpenAIAPI    API = "openai"
	AnthropicAPI API = "anthropic"
	GeminiAPI    API = "gemini"
)

// API is the wire format that the provider speaks.
func (p Provider) API() API {
	switch p {
	case Anthropic:
		return AnthropicAPI
	case Gemini:
		return GeminiAPI
	default:
		return OpenAIAPI
	}
}

// defaultBaseURL is spelled as the provider's SDK takes it. It is empty where each customer has their own.
func (p Provider) defaultBaseURL() string {
	switch p {
	case OpenAI:
		return "https://api.openai.com/v1"
	case Anthropic:
		return "https://api.anthropic.com"
	case Gemini:
		return "https://generativelanguage.googleapis.com"
	default:
		return ""
	}
}

// Account is one quota scope at a provider. Its credentials share its limits.
type Account struct {
	Name           string
	Formerly       FormerNames
	Provider       Provider
	BaseURL        string // empty is the provider's default
	Credentials    []Secret
	Parent         string // that account's limits apply too
	Organization   string // sent as the provider's organisation header
	Project        string // sent as the provider's project or workspace header
	APIVersion     string // Azure: the api-version for callers who send none
	Tier           string // the provider's name for the plan
	TierChanged    time.Time
	AllowUnmetered bool // pass endpoints whose usage Sluice cannot read
	Limits         []Limit
	FromFile       bool
}

// URL is where the account's calls go.
func (a *Account) URL() string { return cmp.Or(a.BaseURL, a.Provider.defaultBaseURL()) }
