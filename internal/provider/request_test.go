package provider

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"sluice/domain"
)

const images = "/openai/v1/images/generations"

func TestBodiesThatCouldBeReadTwoWaysAreRefused(t *testing.T) {
	for _, c := range []struct{ target, body, says string }{
		{chat, `{"model":"a","model":"b"}`, `"model" twice`},
		{chat, `{"model":"a","mod\u0065l":"b"}`, `"model" twice`},
		{chat, `{"model":"a","Model":"b"}`, `Write "model"`},
		{chat, `{"model":"a","max_tokens":1,"max_tokens":null}`, "twice"},
		{chat, `{"model":"a","max_tokens":1,"max_toKenſ":9000}`, `Write "max_tokens"`},
		{images, `{"model":"a","background":"opaque","model":"b"}`, `"model" twice`},
		{images, `{"Model":"b"}`, `Write "model"`},
		{images, `{"x":NaN,"model":"b"}`, "not valid JSON"},
		{chat, `{"model":"a","n":1,"N":9}`, `Write "n"`},
		{chat, `{"model":"a","stream":"true"}`, "true or false"},
		{chat, `{"model":"a","stream":1}`, "true or false"},
		{chat, `{"model":"a","stream_options":{"include_usage":true,"include_usage":false}}`, "twice"},
		{chat, `{"model":"a","max_tokens":true}`, "must be a number"},
		{chat, `{"model":"a","n":1e30}`, "must be a number"},
		{chat, `{"model":["a"]}`, "must be a string"},
		{chat, `{"model":"a "}`, "no space around it"},
		{chat, `{"model":"a\u0000b"}`, "control characters"},
		{chat, `{"messages":[]}`, "names no model"},
		{chat, `{"model":"a"}{"model":"b"}`, "not valid JSON at byte 13"},
		{chat, `{"model":"a",}`, "not valid JSON"},
		{chat, `{"model":"a","x":"never ends}`, "not valid JSON"},
		{chat, ``, "must be a JSON object"},
		{chat, `{"model":"a","x":` + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth) + `}`, "deeper than 256"},
		{messages, `{"model":"a","messages":[],"messages":[]}`, "twice"},
		{generate, `{"generationConfig":{},"generation_config":{}}`, "twice"},
		{generate, `{"generationConfig":{"maxOutputTokens":1,"max_output_tokens":9000}}`, "twice"},
		{generate, `{generationConfig:{'maxOutputTokens':9000}}`, "not valid JSON"},
		{generate, `{"model":"models/dearer"}`, "another model"},
		{"/gemini/v1beta/models/m:batchEmbedContents", `{"requests":[{"model":"models/m"},{"model":"models/x"}]}`, "another model"},
	} {
		if _, err := tryParse(c.target, c.body); !domain.HasCode(err, domain.CodeInvalid) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.80s: got %v, want a refusal with %q", c.body, err, c.says)
		}
	}
}

func TestAnUnmeteredCallKeepsItsModel(t *testing.T) {
	for body, want := range map[string]string{
		`{"background":"transparent","model":"gpt-image-1"}`: "gpt-image-1",
		"\uFEFF" + `{"model":"gpt-image-1","stream":"yes"}`:  "gpt-image-1",
		`{"model":null}`: "",
		"--boundary\r\n": "",
	} {
		equal(t, body, parse(t, images, body).Model, want)
	}
}

func TestOutputCapIsTheLargestThatAHostCouldRead(t *testing.T) {
	for _, c := range []struct {
		target, members string
		cap, choices    int64
	}{
		{chat, `"max_tokens":1,"max_completion_tokens":10000`, 10000, 1},
		{chat, `"max_tokens":10000,"max_completion_tokens":1`, 10000, 1},
		{chat, `"max_tokens":null,"max_completion_tokens":5,"n":3`, 5, 3},
		{chat, `"max_t\u006fkens":1e3`, 1000, 1},
		{chat, `"max_tokens":"700","n":"2"`, 700, 2},
		{chat, `"max_tokens":-1,"max_completion_tokens":5,"n":-4`, 0, 1},
		{chat, `"max_tokens":5,"n_predict":900`, 900, 1},
		{chat, `"max_output_tokens":5`, 0, 1},
		{chat, `"metadata":{"max_tokens":5}`, 0, 1},
		{responses, `"max_tokens":5`, 0, 1},
		{responses, `"max_output_tokens":50`, 50, 1},
		{"/openai/v1/completions", `"max_tokens":7,"n":2,"best_of":3,"prompt":["a","b"]`, 7, 6},
		{"/openai/v1/completions", `"prompt":[1,2,3]`, 0, 1},
		{"/openai/v1/embeddings", `"input":"a"`, 0, 0},
		{decisions, `"max_tokens":5`, 0, 1},
		{messages, `"max_tokens":0`, 1, 1},
		{generate, `"generation_config":{"max_output_tokens":"800","candidate_count":2}`, 800, 2},
	} {
		size := parse(t, c.target, `{"model":"m",`+c.members+`}`).Size
		equal(t, c.members, [2]int64{size.OutputCap, size.Choices}, [2]int64{c.cap, c.choices})
	}
}

func TestImagesAreNotCountedByTheirEncoding(t *testing.T) {
	data := strings.Repeat("iVBORw0K", 1_900_000/6)
	url := `"data:image/png;base64,` + data + `"`
	source := `{"source":{"data":"` + data + `","type":"base64","media_type":"image/png"},"type":"image"}`
	inline := `{"inlineData":{"data":"` + data + `","mimeType":"image/png"}}`
	for i, c := range []struct{ target, members string }{
		{responses, `"input":[{"role":"user","content":[{"type":"input_text","text":"What is this?"},{"type":"input_image","image_url":` + url + `}]}]`},
		{responses, `"input":[{"type":"function_call_output","call_id":"c","output":[{"type":"input_image","image_url":` + url + `}]}]`},
		{chat, `"messages":[{"role":"tool","content":[{"type":"image_url","image_url":{"url":` + url + `}}]}]`},
		{chat, `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"https://example.com/a.png"}}]}]`},
		{messages, `"messages":[{"role":"user","content":[` + source + `]}]`},
		{messages, `"messages":[{"role":"user","content":[{"type":"tool_result","content":[` + source + `]}]}]`},
		{generate, `"contents":[{"parts":[` + inline + `]}]`},
		{generate, `"contents":[{"parts":[{"functionResponse":{"name":"f","response":{},"parts":[` + inline + `]}}]}]`},
	} {
		s := parse(t, c.target, `{"model":"m",`+c.members+`}`).Size
		if s.Input < 1000 || s.Input > 3000 || s.MaxInput < 5000 || s.MaxInput > 51_000 || s.Remote {
			t.Errorf("case %d: %+v", i, s)
		}
	}
}

func TestTextDressedAsAnImageIsStillBounded(t *testing.T) {
	text := strings.Repeat("word ", 20_000)
	for i, part := range []string{
		`{"type":"text","text":"data:image/png;base64,` + text + `"}`,
		`{"type":"document","source":{"type":"text","media_type":"image/png","data":"` + text + `"}}`,
		`{"type":"document","type":"image","source":{"type":"text","type":"base64","data":"` + text + `"}}`,
		`{"type":"tool_use","input":{"type":"image","source":{"type":"base64","data":"` + text + `"}}}`,
		`{"type":"tool_use","input":{"inlineData":"` + text + `"}}`,
	} {
		if s := parse(t, messages, `{"model":"m","messages":[{"content":[`+part+`]}]}`).Size; s.MaxInput < 100_000 && !s.Remote {
			t.Errorf("case %d: %+v", i, s)
		}
	}
}

func escaped(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&b, `\u%04x`, unit)
	}
	return b.String()
}

func TestEstimateFollowsTheScriptAndNotTheEncoding(t *testing.T) {
	for character, want := range map[string][2]int64{
		"漢": {1000, 1500}, "か": {1000, 1500}, "한": {1000, 1500}, "ж": {400, 600}, "a": {250, 260}, "😀": {1000, 2000},
	} {
		size := func(text string) int64 {
			return parse(t, chat, `{"model":"m","messages":[{"role":"user","content":"`+text+`"}]}`).Size.Input
		}
		text := strings.Repeat(character, 1000)
		if got := size(text); got < want[0] || got > want[1] {
			t.Errorf("1,000 of %s: %d tokens, want %v", character, got, want)
		}
		equal(t, character+" escaped", size(escaped(text)), size(text))
	}
}

func TestEstimateIncludesSystemSchemasCallsAndResults(t *testing.T) {
	for _, c := range []struct{ target, members string }{
		{messages, `"system":"TEXT"`},
		{messages, `"tools":[{"name":"f","input_schema":{"properties":{"TEXT":{}}}}]`},
		{messages, `"messages":[{"content":[{"type":"tool_use","input":{"q":"TEXT"}}]}]`},
		{messages + "/count_tokens", `"messages":[{"content":[{"type":"tool_result","content":"TEXT"}]}]`},
		{chat, `"messages":[{"tool_calls":[{"function":{"arguments":"TEXT"}}]}]`},
		{chat, `"response_format":{"json_schema":{"description":"TEXT"}}`},
		{responses, `"instructions":"TEXT"`},
		{decisions, `"questions":[{"type":"predicate","instructions":"TEXT"}]`},
		{generate, `"system_instruction":{"parts":{"text":"TEXT"}}`},
		{generate, `"contents":[{"parts":[{"functionResponse":{"response":{"data":"TEXT"}}}]}]`},
	} {
		s := parse(t, c.target, `{"model":"m",`+strings.Replace(c.members, "TEXT", strings.Repeat("text", 1000), 1)+`}`).Size
		if s.Input < 1000 || s.Input > 1030 || s.MinInput > 1000 || s.MaxInput < 4000 {
			t.Errorf("%s: %+v", c.members, s)
		}
	}
}

func TestWhatACallMayIncurIsNoticed(t *testing.T) {
	for _, c := range []struct{ target, members, want string }{
		{messages, `"system":"cache_control"`, ""},
		{messages, `"system":[{"text":"a","cache_control":{"type":"ephemeral"}}]`, "cache"},
		{messages, `"tools":[{"name":"f","cache\u005fcontrol":{"ttl":"1h"}}]`, "cache long"},
		{messages, `"speed":"fast","inference_geo":"us","service_tier":"auto"`, "regional fast"},
		{messages, `"tools":[{"type":"web_search_20250305"},{"type":"bash_20250124"}]`, "hosted"},
		{messages, `"tools":[{"type":"browser_toolset_20260801"}]`, ""},
		{messages, `"mcp_servers":[{"url":"x"}]`, "hosted effects"},
		{messages, `"context_management":{"edits":[{"type":"clear_thinking_20251015"}]}`, ""},
		{messages, `"thread":{"type":"continue","previous_message_id":"msg_1"}`, "remote msg_1"},
		{messages, `"messages":[{"content":[{"type":"document","source":{"type":"file","file_id":"file_1"}}]}]`, "remote file_1"},
		{messages, `"messages":[{"content":[{"type":"tool_use","input":{"file_id":"mine"}},{"type":"thinking","signature":"s"}]}]`, ""},
		{messages, `"fallbacks":[{"model":"dearer"}]`, "effects unmetered"},
		{messages, `"tools":[{"type":"advisor_20260301","model":"dearer"}]`, "effects unmetered"},
		{responses, `"multi_agent":{"enabled":true}`, "hosted"},
		{generate, `"continuationToken":"AAAA"`, "cache remote"},
		{chat, `"service_tier":"priority","tools":[{"type":"function"}]`, "cache priority"},
		{chat, `"messages":[{"content":[{"type":"input_audio","input_audio":{"data":"AAAA"}}]}]`, "cache remote audio"},
		{chat, `"models":["dearer"]`, "effects unmetered"},
		{chat, `"tools":[{"type":"openrouter:advisor"}]`, "effects unmetered"},
		{responses, `"background":true`, "effects unmetered"},
		{responses, `"background":false,"previous_response_id":null`, ""},
		{responses, `"previous_response_id":"resp_1"`, "cache remote resp_1"},
		{responses, `"conversation":{"id":"conv_1"}`, "cache remote effects conv_1"},
		{responses, `"input":[{"id":"msg_1","type":"item_reference"}]`, "cache remote msg_1"},
		{responses, `"tools":[{"type":"file_search","vector_store_ids":["vs_1"]}]`, "cache hosted vs_1"},
		{responses, `"tools":[{"type":"mcp"}]`, "cache hosted effects"},
		{generate, `"cached_content":"cachedContents/c"`, "cache remote cachedContents/c"},
		{generate, `"contents":{"parts":{"fileData":{"fileUri":"https://example.com/v1beta/files/f"}}}`, "cache remote files/f"},
		{generate, `"contents":{"parts":{"fileData":{"fileUri":"https://example.com/v1/files/f"}}}`, "cache remote files/f"},
		{generate, `"tools":{"googleSearch":{}},"serviceTier":"flex"`, "cache hosted flex"},
		{messages, `"messages":[{"content":[{"tool":{"definition":{"type":"advisor_20260301"},"type":"tool_definition"},"type":"tool_addition"}]}]`, "effects unmetered"},
		{messages, `"messages":[{"content":[{"type":"compaction","tool_changes":[{"tool":{"definition":{"type":"web_fetch_20250910"}}}]}]}]`, "hosted"},
		{messages, `"messages":[{"content":[{"type":"tool_use","input":{"tool":{"definition":{"type":"advisor"}},"tools":[{"type":"mcp"}]}}]}]`, ""},
		{messages, `"messages":[{"content":[{"type":"mcp_tool_listing","tools":[{"input_schema":{"properties":{"definition":{"type":"string"}}}}]}]}]`, ""},
		{responses, `"input":[{"tools":[{"type":"mcp"}],"role":"developer","type":"additional_tools"}]`, "cache hosted effects"},
		{responses, `"input":[{"type":"tool_search_output","tools":[{"type":"file_search","vector_store_ids":["vs_1"]}]}]`, "cache hosted vs_1"},
		{responses, `"input":[{"type":"mcp_list_tools","tools":[{"name":"f","input_schema":{"type":"object"}}]}]`, "cache"},
		{responses, `"input":[{"type":"tool_search_call","arguments":{"tools":[{"type":"mcp"}],"file_id":"mine"}}]`, ""},
		{chat, `"messages":[{"role":"tool","content":{"tools":[{"type":"saw"}],"definition":{"type":"noun"}}}]`, ""},
		{generate, `"contents":[{"parts":[{"partMetadata":{"tools":[{"type":"saw"}],"file_id":"mine"}}]}]`, ""},
		{responses, `"input":[{"id":"msg_1"},{"type":null,"id":"msg_2"}]`, "cache remote msg_1 msg_2"},
		{responses, `"input":[{"id":"msg_1","role":"user","content":"a"},{"type":"computer_call","pending_safety_checks":[{"id":"c"}]}]`, ""},
		{chat, `"messages":[{"tool_calls":[{"id":"call_1"}],"id":"mine"}]`, ""},
		{responses, `"input":[{"content":[{"type":"input_text","prompt_cache_breakpoint":{"mode":"explicit","ttl":"12h"}}]}]`, "cache long"},
		{chat, `"messages":[{"content":[{"type":"text","prompt_cache_breakpoint":{"ttl":"30m"}}]}]`, "cache"},
		{responses, `"tools":[{"type":"code_interpreter","container":"cntr_1"}]`, "cache hosted effects cntr_1"},
		{responses, `"tools":[{"type":"code_interpreter","container":{"type":"auto","file_ids":["file-1","file-2"]}}]`, "cache hosted effects file-1 file-2"},
		{responses, `"tools":[{"type":"shell","environment":{"type":"container_reference","container_id":"cntr_1"}}]`, "cache hosted effects cntr_1"},
		{responses, `"tools":[{"type":"shell","environment":{"file_ids":["file-1"],"skills":[{"skill_id":"skill_1"}]}}]`, "cache hosted effects file-1 skill_1"},
		{responses, `"tools":[{"type":"image_generation","input_image_mask":{"file_id":"file-1"}}]`, "cache hosted file-1"},
		{responses, `"tools":[{"type":"computer_use_preview","environment":"mac"},{"type":"function","parameters":{"file_id":"mine"}}]`, "cache"},
		{responses, `"input":[{"type":"shell_call","environment":{"type":"container_reference","container_id":"cntr_1"}}]`, "cntr_1"},
		{messages, `"container":{"id":"container_1","skills":[{"skill_id":"pptx"},{"skill_id":"skill_1"}]}`, "container_1 skill_1"},
		{generate, `"tools":[{"fileSearch":{"fileSearchStoreNames":["fileSearchStores/s"]}}]`, "cache hosted fileSearchStores/s"},
		{generate, `"tools":[{"file_search":{"file_search_store_names":"fileSearchStores/s"}}]`, "cache hosted fileSearchStores/s"},
		{responses, `"tools":[{"environment":{"type":"local"},"type":"shell"},{"type":"tool_search","execution":"client"}]`, "cache"},
		{responses, `"tools":[{"type":"shell"}]`, "cache hosted effects"},
		{responses, `"tools":[{"type":"shell","environment":{"type":"container_auto","type":"local"}}]`, "cache hosted effects"},
		{responses, `"tools":[{"type":"shell","environment":{"type":"local"},"environment":{}}]`, "cache hosted effects"},
		{responses, `"tools":[{"type":"shell","execution":"client"}]`, "cache hosted effects"},
		{responses, `"tools":[{"type":"mcp","environment":{"type":"local"}}]`, "cache hosted effects"},
		{responses, `"tools":[{"type":"tool_search","execution":"server"}]`, "cache hosted"},
		{"GET /openai/v1/files/file-1/content", `"a":1`, "unmetered file-1"},
	} {
		r := parse(t, c.target, `{"model":"m",`+c.members+`}`)
		s, names := r.Size, strings.Fields("cache long remote audio hosted effects regional unmetered")
		var got []string
		for i, is := range []bool{s.Cacheable, s.LongCache, s.Remote, s.Audio, s.HostedTools, r.SideEffects, s.Regional, r.Op == Unmetered} {
			if is {
				got = append(got, names[i])
			}
		}
		got = append(append(got, strings.Fields(s.Tier)...), r.Refs...)
		equal(t, c.members, strings.Join(got, " "), c.want)
	}
}

func TestEncryptedReasoningNamesTheAnswerThatItCameFrom(t *testing.T) {
	answer := parse(t, responses, `{"model":"m"}`).ReadAnswer(openAI, []byte(`{"id":"resp_1","output":[{"type":"reasoning","encrypted_content":"gAAA/b=="}]}`))
	next := parse(t, responses, `{"model":"m","input":[{"encrypted_content":"gAAA\/b\u003d\u003d"}],"previous_response_id":"resp_1"}`)
	equal(t, "count", len(next.Refs), 2)
	equal(t, "refs", fmt.Sprint(next.Refs), fmt.Sprint(answer.Refs))
}

func TestACallThatNamesFurtherModelsSaysSo(t *testing.T) {
	equal(t, "fallbacks", parse(t, messages, `{"model":"m","fallbacks":"default"}`).OtherModels, true)
	equal(t, "an advisor", parse(t, messages, `{"model":"m","tools":[{"type":"advisor_20260301"}]}`).OtherModels, true)
	equal(t, "an advisor added later", parse(t, messages, `{"model":"m","messages":[{"content":[{"tool":{"definition":{"type":"advisor_20260301"}}}]}]}`).OtherModels, true)
	equal(t, "an empty list", parse(t, chat, `{"model":"m","models":[ ]}`).OtherModels, false)
}

func TestAnUploadedFileIsNotTakenForARequest(t *testing.T) {
	const file = `{"model":"m"}`
	out, body := outbound(t, parse(t, "/gemini/upload/v1beta/files", file), gemini, "other", header("Content-Type: text/plain"))
	equal(t, "body", body, file)
	equal(t, "type", out.Header.Get("Content-Type"), "text/plain")
}

func TestReferencesAreBoundedAndKeepTheNewest(t *testing.T) {
	refs := parse(t, responses, `{"model":"m","input":[`+strings.Repeat(`{"file_id":"old"},`, 1000)+`{"file_id":"new"}]}`).Refs
	equal(t, "count", len(refs), maxRefs)
	equal(t, "last", refs[len(refs)-1], "new")
}

func TestABodySavedByAnEditorReadsTheSame(t *testing.T) {
	r := parse(t, chat, "\uFEFF{\r\n\t\"model\" : \"m\" ,\r\n\t\"max_tokens\" : 5\r\n}\r\n")
	equal(t, "model", r.Model, "m")
	equal(t, "cap", r.Size.OutputCap, 5)
	equal(t, "first byte sent", r.Body[0], '{')
}

func TestAStoredItemNamesTheAnswerThatItCameFrom(t *testing.T) {
	made := parse(t, responses, `{"model":"m"}`).ReadAnswer(openAI, []byte(`{"id":"resp_1","output":[{"type":"reasoning","id":"rs_1"},{"type":"message","id":"msg_1"}]}`))
	equal(t, "made", strings.Join(made.Refs, " "), "rs_1 msg_1 resp_1")
	for item, ref := range map[string]string{`{"type":"item_reference","id":"msg_1"}`: "msg_1", `{"id":"rs_1","type":"reasoning","summary":[]}`: "rs_1"} {
		r := parse(t, responses, `{"model":"m","input":[`+item+`]}`)
		equal(t, item, strings.Join(r.Refs, " "), ref)
		equal(t, "its size is not in the body", r.Size.Remote, true)
	}
}

func TestAContainerNamesTheAnswerThatItCameFrom(t *testing.T) {
	made := parse(t, responses, `{"model":"m"}`).ReadAnswer(openAI, []byte(`{"output":[{"container_id":"cntr_1"},{"environment":{"container_id":"cntr_2"}}]}`))
	equal(t, "made", strings.Join(made.Refs, " "), "cntr_1 cntr_2")
}
