package provider

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"sluice/domain"
)

// maxCount is more tokens than any call has. A larger count is taken as missing.
const maxCount = 1_000_000_000

// counts is a provider's usage object.
type counts struct{ gjson.Result }

func (c counts) in(path string) counts { return counts{c.Get(path)} }

// read sets *n if the count is there and can be true.
func (c counts) read(n *int64, path string) bool {
	v := c.Get(path)
	if v.Type != gjson.Number || v.Num < 0 || v.Num > maxCount {
		return false
	}
	*n = int64(v.Num)
	return true
}

func (c counts) count(path string) (n int64) {
	c.read(&n, path)
	return n
}

// openAIUsage reads chat, Responses and embeddings, whose input includes what was read from and written to the cache.
func (a *Answer) openAIUsage(c counts) {
	u := &a.Usage
	input, output := "prompt_tokens", "completion_tokens"
	var prompt int64
	if a.HasInput = c.read(&prompt, input); !a.HasInput && !c.Get(output).Exists() {
		input, output = "input_tokens", "output_tokens"
		a.HasInput = c.read(&prompt, input)
	}
	details := c.in(input + "_details")
	u.CachedInput = min(details.count("cached_tokens"), prompt)
	u.CacheWrite = min(details.count("cache_write_tokens"), prompt-u.CachedInput)
	u.Input = prompt - u.CachedInput - u.CacheWrite
	u.LongCacheWrite = min(details.count("cache_write_tokens_details.ttl_12h_tokens"), u.CacheWrite)
	u.AudioInput = min(details.count("audio_tokens"), u.Input)
	a.HasOutput = c.read(&u.Output, output)
	// Embeddings give only the total, and some hosts count reasoning nowhere else.
	if total := int64(0); a.HasInput && c.read(&total, "total_tokens") && (a.HasOutput || !c.Get(output).Exists()) {
		u.Output, a.HasOutput = max(u.Output, total-prompt), true
	}
	u.MediaOutput = min(c.count(output+"_details.audio_tokens"), u.Output)
}

// anthropicUsage overwrites the counts that are present: in a stream they are running totals.
// It returns the usage of compactions, which those leave out.
func (a *Answer) anthropicUsage(c counts) (compactions domain.Usage) {
	u := &a.Usage
	a.HasInput = c.read(&u.Input, "input_tokens") || a.HasInput
	a.HasOutput = c.read(&u.Output, "output_tokens")
	c.read(&u.CachedInput, "cache_read_input_tokens")
	c.read(&u.CacheWrite, "cache_creation_input_tokens")
	c.read(&u.LongCacheWrite, "cache_creation.ephemeral_1h_input_tokens")
	c.read(&u.Searches, "server_tool_use.web_search_requests")
	u.LongCacheWrite = min(u.LongCacheWrite, u.CacheWrite)
	u.Tier = cmp.Or(tier(c.Get("speed").Str), u.Tier)
	u.Regional = u.Regional || regional(c.Get("inference_geo").Str)
	for _, iteration := range c.Get("iterations").Array() {
		if i := (counts{iteration}); i.Get("type").Str == "compaction" && compactions.Total() < maxCount {
			written := i.count("cache_creation_input_tokens")
			compactions.LongCacheWrite += min(i.count("cache_creation.ephemeral_1h_input_tokens"), written)
			compactions.Tokens = compactions.Add(domain.Tokens{
				Input: i.count("input_tokens"), CachedInput: i.count("cache_read_input_tokens"),
				CacheWrite: written, Output: i.count("output_tokens"),
			})
		}
	}
	return compactions
}

// geminiUsage reads counts in which zeros are left out, and thinking comes on top of the candidates.
func (a *Answer) geminiUsage(c counts, askedTier string) {
	u := &a.Usage
	var prompt int64
	a.HasInput = c.read(&prompt, "promptTokenCount")
	a.HasOutput = c.read(&u.Output, "candidatesTokenCount") || a.HasInput && !c.Get("candidatesTokenCount").Exists()
	u.CachedInput = min(c.count("cachedContentTokenCount"), prompt)
	u.Input = prompt - u.CachedInput + c.count("toolUsePromptTokenCount")
	u.AudioInput = min(max(c.modality("promptTokensDetails", "AUDIO")-c.modality("cacheTokensDetails", "AUDIO"), 0), u.Input)
	u.MediaOutput = min(c.modality("candidatesTokensDetails", "IMAGE")+c.modality("candidatesTokensDetails", "AUDIO"), u.Output)
	u.Output += c.count("thoughtsTokenCount")
	u.Tier = tier(cmp.Or(c.Get("serviceTier").Str, askedTier))
}

func (c counts) modality(list, name string) int64 {
	for _, item := range c.Get(list).Array() {
		if item.Get("modality").Str == name {
			return counts{item}.count("tokenCount")
		}
	}
	return 0
}

// tier is a service tier or speed as prices name it. Any that is billed as standard is "".
func tier(name string) string {
	for _, known := range [...]string{"flex", "priority", "fast", "ultrafast"} {
		if strings.EqualFold(strings.TrimPrefix(name, "SERVICE_TIER_"), known) {
			return known
		}
	}
	return ""
}

// regional reports whether Anthropic's inference_geo keeps the call in one region, which costs more.
func regional(geo string) bool { return geo != "" && geo != "global" && geo != "not_available" }
