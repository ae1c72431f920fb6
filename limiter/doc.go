// Package limiter decides which call may start now. It models the provider's account and queues calls,
// so that the whole allowance is used and the provider has no reason to refuse one.
//
// # Buckets
//
// Every limit is a bucket in a [Store], in one of three shapes: a rate that drains steadily, a sliding
// window, or a counter. A calendar limit is a counter keyed by its period, so nothing resets it, and
// concurrency is a counter that is only held. One admission takes from all of its buckets in one atomic
// step, or from none. The store does arithmetic only. All policy is here, the same for one node or many.
//
// A bucket is charged when the provider charges. Requests and input are debited at the start. Output
// flows out of the bucket at the learnt pace while the answer is produced, and what is still to come
// is held. Settling replaces all of that with the real usage, and an overrun stays as debt
// (ten minutes' refill at most, where it is only an app's word).
// Output that is further off than a third of the bucket's filling time is not held, since refill will
// pay for it. In its place a call needs room for the excess of flow over refill to last that long.
// So 90-second answers neither pin the bucket nor overshoot it.
//
// A spend cap holds the worst case instead of an estimate, and nothing of it flows. That includes a dearer tier
// or region which the provider has given unasked, or which it could give while no recent answer shows otherwise.
//
// # The queue
//
// A call that shares no limit with a waiter of its own or a higher priority goes straight to the store.
// Others join a lane, which is the calls of one priority, key, account and model. Lanes are walked by
// priority and then by self-clocked fair queuing (Golestani, 1994), with tokens as the cost: a lane is
// credited with what its rivals for the same bucket are served, and goes when that covers its next call.
// Users within a lane are ordered the same way, and a user's calls by arrival.
//
// The first waiter that finds a bucket short closes it to the rest of the walk, so small calls cannot
// starve a large one. It closes only the least widely shared of its short buckets, so nobody waits for a
// limit that is not theirs. Between nodes it leaves a claim in the bucket, to the same effect.
// Background calls also leave each bucket's reserve alone, which needs no coordination at all.
//
// # Evidence
//
// Headers describe the moment when their call arrived, and come late and out of order. Each bucket
// keeps a second level beside its own: what the newest header implies, moved on by our debits and the
// refill since. The lower of the two decides, and the next header replaces the second outright.
// What headers show beyond our own debits is outsiders' use, and their rate is taken off the refill.
// Calls that start together arrive in any order, so a difference that their order could explain is ignored.
// A limit that nobody recorded, or that is lower than recorded, gets a bucket of its own.
//
// Pauses, parks and observed limits reach other nodes as notes in the store. A Take fails if the notes
// have changed since the node read them, so no call starts in ignorance of one.
//
// # Guarantees
//
//   - No call starts unless every bucket that applies has room for it. One that is larger than a
//     bucket starts when that bucket is full.
//   - Spend stays within a cap at any concurrency, as long as no call costs more than its worst case.
//     Only tools that run at the provider can, and a premium that is set there before any answer has shown it.
//   - Nothing is admitted under a cap or calendar quota whose level is not known. One that the store
//     lacks is seeded from [History] first.
//   - A hold ends once: settled, cancelled, or at the end of its lease, when it is charged its estimate.
//   - Every waiter gets an answer by its deadline. It is refused sooner only if it would be late even
//     with every hold given back and every estimate low. A spent cap or quota of a day or longer is the
//     exception, and refuses at once however near its reset is.
//   - Calls of different tenants do not wait for each other, and there is no timer while nothing waits, runs or is unsaved.
//
// # Where it is approximate
//
//   - Token limits go by estimates until a call is settled. Calls in flight can pass one, and then
//     nothing starts until the debt is paid. A token quota can end its period over by that error,
//     or by one call's output: its last call needs room only for what it is likely to take at the least.
//   - Refill is taken to be late by the way to the provider: 0.1 s, or as long as calls lately took to bring
//     a sign of life, up to 0.5 s for a rate and 1 s for a window. A call that is later still can be throttled.
//     A window frees its debits in 128 steps, each with the last of its own, so up to 0.8% late.
//   - Fair shares are by estimated tokens, among the waiters of one node. Nodes take turns.
//   - The cost of an admission grows with the number of lanes that are waiting, and with the logarithm of
//     the number of waiters.
//   - A seed counts open attempts at their estimate, or worst case. If one is settled while its
//     bucket is being seeded, it stays at that. After a restart, leased admissions get their slots back,
//     and the rest of what they held counts as used until they are settled. Package redis keeps such attempts as holds.
//   - Slowdowns, the gentle start, that lateness and the rate of outsiders are each node's own. Estimates are
//     exchanged through [Memory], about twice a minute.
package limiter
