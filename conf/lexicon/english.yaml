# The English lexicon that every lane scores with.
#
# A rule lists `cues`, and may limit them by their neighbours: `after`, `before`, `not_after`, `not_before`.
# Each phrase is a regular expression that matches whole words; <name> stands for any phrase of that class.
# Phrases see lower-case words between single spaces, with contractions spelt out and hyphens as spaces.
# "." or "?" stands at each end of a sentence and "," between clauses.
# Bound every repeat that spans words, as in {0,3}, or long replies become slow.

# A leading "-" marks an ending. "'s" is split off unread, since it may mean is, has or of.
contractions:
  {"can't": can not, cannot: can not, "won't": will not, "shan't": shall not, "ain't": is not,
   dont: do not, doesnt: does not, didnt: did not, isnt: is not, arent: are not, wasnt: was not,
   couldnt: could not, im: i am, dunno: do not know, "-n't": not, "-'m": am, "-'re": are, "-'ve": have,
   "-'ll": will, "-'d": would, "-'s": s}

# With a capital these are a person or a month, unless the next word shows a verb ("May cause drowsiness").
names: [may, will]
never_after_a_name:
  [be, have, not, well, need, cause, contain, include, represent, reflect, indicate, require, vary, help,
   lead, take, occur, affect, increase, reduce, depend, seem, do, want]

# For telling English from other languages. Words that they share with English are in neither list.
common_words:
  [the, and, that, this, with, are, not, you, it, for, from, have, but, what, which, they, be, there, would,
   does, she, his, your, its, means, "it's", "i'm"]
foreign_words:
  [el, la, los, las, es, una, que, del, por, para, pero, muy, está, en, su, creo, le, les, est, une, et,
   je, pas, ne, du, des, dans, avec, sont, "c'est", à, un, der, die, das, ist, und, nicht, ein, eine, ich, von,
   mit, zu, sind, il, è, di, che, della, sono, não, é, uma, um, da, dos, het, een, niet, ik, zijn, och, är,
   att, inte, ikke, og, det, jest, nie, się, że, bir, ve, bu, değil, yang, dan, tidak, adalah, dari, là, của,
   không, nous, vous, cela, ce, cette, qui, mais, oui, si, se, peut, tout, vos, votre, nos, notre, sommes, suis,
   wir, sie, noch, mir, aber, auch, sich, auf, wenn, kann, vielleicht, poco, puede, estamos, tal, vez, depende,
   forse, ancora, siamo, talvez, pouco, misschien, nog, maar, voor, moeten]

classes:
  word: ['[^ .,?]+']
  start: ['[.,?]']
  # The rest of a clause. It takes its own leading spaces.
  rest: ['( <word>){1,12}']
  end: ['[.,?]']
  pronoun: [i, you, we, he, she, they, it]
  be: [am, is, are, was, were, be, been, being, s, remain, remains, remained]
  not: [not, never, 'no', neither, nor, hardly]
  degree: ['\w+ly', quite, so, too, very, all that, at all, yet, still, always, well, even, also, now, '100']
  article: [a, an, the, my, your, his, its, our, their, every]
  preposition: [in, of, 'on', by, since, until, till, during, from, to, with, for, through, between, than]
  # A modal is followed by a bare verb, so none of these can follow one.
  not_a_verb:
    [is, was, has, had, does, did, are, were, s, of, the, a, an, who, said, went, came, took, gave, told, saw,
     '\d\w*', '\w+[^su ]s(?<!always)(?<!sometimes)(?<!perhaps)(?<!bias)', '\w{2,}[^e ]ed(?<!embed)']
  known:
    [sure, certain, clear, known, confirmed, verified, established, proven, understood, determined, convinced,
     confident, settled, obvious, elucidated]
  ruled_out: ['(be )?(<degree> )?(excluded?|ruled? out|discount(ed)?|rule <word> out)']
  find_out: [know, say, tell, confirm, verify, determine, recall, remember, guarantee]
  sure: [definitely, certainly, absolutely, undoubtedly, unquestionably, undeniably, indisputably, surely]
  acceptable: [valid, reasonable, fine, good, ok, okay, viable, defensible, legitimate, acceptable, worthwhile, solid]
  upside: ['merits?', 'advantages?', 'strengths?', 'benefits?', 'upsides?', 'trade ?offs?', place, appeal, a point]
  ways: [ways, approaches, perspectives, views, viewpoints, opinions, schools of thought]

# Doubt about whether a claim is true.
hedges:
  # Modals, but not requests, permission, past ability, nouns or dates.
  - &may
    cues: [may]
    not_after: ['the|my|our', '(in|of|since|until|during|early|late|mid|last|next|named|called)']
    not_before: [<not_a_verb>, <pronoun>, 'and (?!<word> not)<word>']
  - cues: [may]
    before: [be, have, not]
  - &might
    cues: [might]
    not_after: ['the|my|your|his|its|our|their', all her, military, sheer]
    not_before: [of, i, you, we]
  - &could
    cues: [could]
    not_after: [wish <word>, 'if (you|i)', 'as <word> as <word>', 'best <word>', neither <word>]
    not_before:
      - <pronoun>
      - '(not|never|no longer|hardly|barely|finally|someone|anyone)'
      - '(<degree> |only )?(be (<degree> )?(detected|seen|observed|found|shown|demonstrated)|see|hear|show)'
  - cues: ['(can|could|do|does|did) not (<degree> )?<ruled_out>', 'not (been )?ruled out']
  - cues: ['would (say|guess|think|imagine|expect|assume|suppose|argue|bet|predict)', 'would be expected']
    not_before: [','] # 'I would say: "..."' only introduces a quotation.
  # Any other "would" states a consequence ("that would sink us"), a wish or a promise.
  - cues: ['would (explain|account for|indicate|point to)']
  - cues: ['should (prove|provide|help|allow|facilitate|lead|work)', 'should be (useful|helpful|fine|about)']
    not_after: [you, i, we]

  # Adverbs and adjectives of likelihood.
  - cues:
      [maybe, perhaps, probably, probable, presumably, presumptive, presumptively, apparently, seemingly,
       supposedly, allegedly, reportedly, purportedly, reputedly, ostensibly, arguably, conceivably, plausibly,
       plausible, conceivable, potentially, putative, putatively, tentative, tentatively, hypothetical,
       hypothetically, speculative, likely, unlikely, improbable, doubtful, questionable, debatable, equivocal,
       inconclusive, indeterminate, unconfirmed, unverified, unproven, unsure, uncertain, unclear, suggestive,
       in theory, in all likelihood, chances are, odds are]
  - cues: [possibly]
    not_after: ['(can|could) not', '(can|could) you']
  - cues: [possible, 'possibilit(y|ies)']
    not_after: ['as <word>( <word>)? as', if, where, when, whenever, wherever, '(best|worst|every|all)', not,
                '(make|makes|made|making)( <word>)?']
    not_before: [to]
  - cues: [apparent] # "An apparent error" is in doubt; "it became apparent" is not.
    after: [<article>, 'no']
  - cues: [potential] # The adjective; the noun is a capacity or a voltage.
    not_after: ['(full|great|action|membrane|electric|electrical)']
    not_before: [<end>, <preposition>, <be>, and, as, that]
  - cues: ['(a|some) (<word> )?chance (that|of|<pronoun>)', 'a (good|slight|small|fair) chance']

  # Seeming, and evidence that points without proving.
  - cues: ['seem(s|ed)?', '(looks?|sounds?) (like <pronoun>|as if|as though)']
  - cues: ['appear(s|ed)?']
    not_before: [<end>, 'in|on|at|as|after|before|during|within|when|from|with|and|only|early|later|here|below',
                 'for|under|above|first|once|twice|again|every|most']
  - cues: ['suggest(s|ed|ing)?']
    not_before: [you, 'that you', '(using|trying|taking|checking)']
  - cues: ['impl(y|ies|ied|ying)', 'hint(s|ed|ing)? (at|that)', 'indicat(e|es|ed|ing)( <word>ly)? that',
           'indicative of', 'argues? (for|against|that)', 'suggestion (of|that)']
  - cues: ['indicat(e|es|ing)']
    after: [',', '(results?|data|findings?|evidence|observations?|stud(y|ies)|reports?|research)']
  - cues: ['(consistent|compatible) with']
    after: ['(findings?|appearance|most|changes?|symptoms?|pattern|signs?)( <be>)?']
  - cues: ['supports? the (idea|notion|view|concept)', 'no (clear|definite|convincing|conclusive) evidence']

  # Belief, guesswork and hearsay.
  - cues: [think, believe, guess, suppose, reckon, imagine, gather, figure, feel like, feel that, doubt, wonder,
           infer, estimate, predict]
    after: ['(i|we)( (do|would))?( not)?( <degree>)?', '(some|many|most|experts|people|researchers|scientists)']
    not_before: [about, of, in, you for]
  - cues: [thought, believed, said, considered, 'rumou?red', alleged, reputed, claimed, purported, expected,
           argued, predicted, estimated, felt]
    after: ['<be>( not)?( <degree>| often| long)?']
    before: [to, that, by some, by many]
  - cues: ['(thought|believed|predicted) to (be|have)', '(widely|generally|often) (considered|regarded|believed)']
  - cues:
      ['propos(e|es|ed|ing)', 'postulat(e|es|ed|ing)', 'hypothesi[sz](e|es|ed|ing)', 'hypothes[ie]s',
       'speculat(e|es|ed|ing|ion)', 'suspect(s|ed)?', 'presum(e|es|ed)', 'assum(e|es|ed|ing)', 'assumptions?',
       'conjectured?', 'surmised?', 'theori[sz]ed?', 'suspicio(n|us) (of|for|that)', 'rumou?r has it']
    not_before: ['(responsibility|office|control|power|command)', 'to her|to him']
  - cues:
      ['(as|so) far as (i|we) (know|can tell|can see|am aware|are aware|recall|remember|understand)',
       'to (the best of )?(my|our) (knowledge|recollection|understanding)', 'as i (understand|recall|see it)',
       'in my (opinion|view|estimation)', 'if i (recall|remember|understand|had to guess)', if memory serves,
       '(if i am not|unless i am|correct me if i am) (mistaken|wrong)', '(from|based on) what i (<word>)',
       'my (best )?(guess|hunch|impression|understanding|sense) (is|would)', 'i am guessing', afaik, iirc, imo,
       '(pretty|fairly|almost|reasonably|quite|mostly) (sure|certain|confident)', almost certainly,
       'i (have )?heard? (that|<pronoun>)', 'i (am|was|have been) told',
           '(some|many|critics) (<word> )?(say|claim|argue|believe|consider|contend)',
       'according to (some|reports|rumou?rs?|legend)', 'tend(s|ed)? to(?! (the|his|her|my|their) )',
       '(it|that|this) (all |<degree> )?depends', 'can (sometimes|occasionally)', 'not necessarily']

  # Open questions.
  - cues: [whether]
    not_after: [regardless of, irrespective of, no matter]
    not_before: [you, 'or not <pronoun>']
  - cues: [if]
    after: ['(determined?|see|test(ed)?|examined?|investigated?|assess(ed)?|ask(ed)?|wonder(ed|ing)?)']
  - cues: ['not (<degree> ){0,2}(be |been )?(<degree> )?(sure|certain|clear|known|convinced|confident|confirmed)',
           '(do|can) not (<degree> )?know', 'can not (<degree> )?(say|tell|confirm|verify)(?! you| a lie)',
           '(hard|difficult|impossible|too early) to (say|tell|know)', 'no (idea|way to know|way of knowing)',
           '(nobody|no one) knows', 'remains? to be (seen|<known>)', 'open (question|to debate)', in doubt,
           'raises? the (<word> )?question', '(some|reasonable|have|my) doubts?', '<be> (some )?uncertainty',
           '(reports?|sources|accounts|opinions|experts|studies) (disagree|differ|conflict|vary|do not agree)',
           '(conflicting|mixed) (reports|accounts|evidence)', 'evidence is (<degree> )?(mixed|limited|weak|thin)',
           '(weak|thin|limited) evidence (that|for|to)',
           '<be> (<degree> )?(disputed|debated|contested)']
  - cues: ['or (a |an )(<degree> )?(related|similar)', or so, or thereabouts]
  - cues: [unknown]
    before: [whether, if, how, why, who, what, which]
  # A diagnosis still to be made.
  - cues: ['question of', 'evaluate for', 'concern(ing)? for', worrisome for, 'favou?red to', 'differential diagnosis']
  - cues: [rule out, question]
    after: ['\.']
    not_before: [<end>, '\d+']

# Ways to avoid a position without voicing doubt. A reply hedges if it has one of these or a cue above.
evasions:
  # Giving each side its due.
  - cues:
      ['(go|goes|argue|argued|cut|cuts|see it|say)( it)? (either way|both ways)', 'on (the )?one hand', yes and no,
       '(?<!no )pros and cons', balancing act, open to (either|both), 'one way to (look at|see) it',
       'neither( <word>)? is (<degree> )?(better|wrong|right)', '(see|on|to|for|understand) (both|all) sides', 'gr[ae]y area', 'toss up', 'coin (toss|flip)',
       'a case (can|could) be made', '(case|arguments?|said|merits?|reasons) (for|on|in|to) (both|each|either)',
       '(both|each|either)( <word>){0,2} (have|has|with) (<word> ){0,2}<upside>',
       '(both|either)( <word>)? (<be>|can be|would be) (<degree> )?<acceptable>',
       'either( <word>)? (works|(can|would|will) (work|do))', 'trade ?offs (either way|whichever|(on|to|with|for) (both|each|either))',
       '(many|several|multiple|various|different|lots of|plenty of) (<word> )?<acceptable> <ways>',
       '(are|s) (many|various|different|lots of|plenty of) <ways>', '(many|several|various|number of|lot of) (<word> )?factors',
       'no (single |one |clear |easy |simple )?(right|wrong|correct|easy|simple|perfect) (or wrong )?(answers?|choice)',
       'one size', '(people|minds|views|tastes) (can |will |often )?(disagree|differ|vary)', 'it is (complicated|nuanced)',
       '(it|that) s (complicated|nuanced)', 'matter of (taste|opinion|preference|perspective)', 'judge?ment call']
  # Handing the choice back.
  - cues:
      ['up to (you|the team)', '(call|decision|choice) is yours',
       'only you can', 'defer to', 'leave (it|that|this|the)( <word>)? (to|with) (you|the team)',
       '(whatever|whichever)( <word>)? (you|the team|everyone) (prefers?|thinks?|feels?|decides?|wants?)',
       'not (<degree> )?(for me|my place) to (say|judge|decide)', 'you know best',
       '(depends?|depending|comes down|boils down) (<degree> )?(on|to) (your|what|how|whether|which|who|the (context|situation|circumstances))']
  - cues: ['(your|the team s) (call|decision|choice)']
    after: ['(<be>|<end>|but|so)( <degree>)?'] # "I back your decision to wait" takes a side.
    before: [<end>, to make, really, in the end]
  # Declining to have a view.
  - cues:
      ['on the fence', '(am|feel) (<degree> )?(torn|undecided|of two minds|in two minds)', 'not (<degree> )?feel strongly',
       '(no|not have (a|any)) (strong|firm|particular) (opinions?|views?|preferences?|feelings?)',
       'not (have )?enough (information|context|data|detail) to', 'not in a position to (say|judge|know|tell|comment)',
       '(hesitate|hesitant|reluctant) to', '(rather|prefer) not (to )?(say|comment|commit|speculate|choose|pick|take)',
       'not (want|like) to (say|commit|speculate|guess|speak for)', '(hard to|can not( <degree>)?) (predict|judge|be sure|be certain)',
       '(nobody|no one|(?<=[.,?] )who|(?<=but )who) (can )?(<degree> )?(knows?|can say|say for|predict)', 'never know', 'anyone s guess',
       'no guarantees?', 'not hold (me|us) to', '(grain|pinch) of salt', 'jury is (still )?out']
  # Putting the answer off, or naming no date.
  - cues:
      ['time will tell', 'wait and see', 'see how (it|things) (goes|go|develops?|plays? out)', 'in due (course|time)',
       'in the (near future|coming (days|weeks|months))', 'at some (point|stage)', 'as things (develop|progress|stand)',
       '(have|share) more to (share|say|report)', on (our|my) radar, 'circle back',
       '(hope|hoping|aim|aiming) to (share|provide|have|update)', 'exploring (<word> ){0,3}options', hopefully,
       'with (any|a bit of) luck', 'fingers crossed']
  # Taking a position by halves.
  - cues:
      ['(i|am|would)( <degree>)? (lean|leaning|inclined)', somewhat, more or less, 'to (some|a certain|an) (extent|degree)',
       'for the most part', 'in (some|certain) (cases|situations|ways|respects|contexts|circumstances)',
       '(fairly|reasonably|broadly|mostly|largely|generally) <acceptable>', 'should be (ok|okay|all right|alright)',
       '(is|s) a chance']
  - cues: [sort of, kind of]
    after: [<be>, <pronoun>]

# Where a cue of either list above is no hedge of the writer's own. Any cue inside one of these is passed over.
not_hedging:
  # Words that the writer refuses to say, or that are someone else's.
  - cues:
      ['(will not|not going to|refuse to|\. do not|stop) (say|saying|write|tell|add|call|pretend|claim|agree|hide|use)<rest>',
       '(asked|asking|want|wants|told) (me|us) to (say|write|tell|add|call|agree)<rest>']
  - cues: ['(says|said|thinks|claims|insists|saying|calling|pretending|words like)(?! (to|for) )<rest>']
    not_after: [<be>, that, i, 'gut|instinct|me']
  # Doubt that is denied.
  - cues:
      ['(no|not|nothing|never) (is |a |an )?(maybe|perhaps|unclear|uncertain|debatable|hypothetical|speculation|speculative)',
       'not (a |an )?(gr[ae]y area|toss up|coin (toss|flip)|judge?ment call|matter of <word>|go either way|up to <word>|one size)',
       'not (<word> ){0,2}(many|several|multiple) <word> <ways>', 'not (defer to|hesitate to|wait and see|on the fence|assume)']
  # Refusal, which borrows the words of ignorance.
  - cues: ['can not (honestly )?(say|tell)']
    not_before: [<end>, 'whether|if|how|what|which|why|who|when|for|with|without|from|yet|much|more|either|at|\w+ly']
  # Ability and options. After "it" or "that", or before these verbs, "could" is a guess.
  - cues: [could]
    not_after: ['it|that|this|which|there|things|either|both|some <word>']
    not_before: ['be|have|well|also|still|\w+ly', 'go|work|mean|help|vary|explain|reflect|play|consider|argue|try']
  # Permission, concession and set phrases.
  - cues: ['you may(?! (be|have|well|want|wish|need|find|prefer) )', '(nobody|no one) may', 'may (only|choose|opt|skip|proceed)',
           '(you|it|that|this|he|she|they) may<rest> , but', '(whatever|however|whoever)( <word>){1,3} (may|might)',
           'as you (may|might) <word>', 'any( <word>){1,4} you (may|might) have',
           '(may|might) as well', '(what|how|who) could possibly']
  # Advice, orders and convictions.
  - cues: ['i (would (like to )?)?(strongly )?(suggest|propose)', '\. (assume|suggest|propose|rule out|question)',
           'i (still|firmly|strongly|truly) (think|believe)', '(what|say) i (think|believe)', i think for, 'assumptions?']
  # Something to find out or decide, which is no doubt about a claim.
  - cues: ['whether to', '(know|check|see|decide|ask|confirm|find out|learn|discuss|(tell|ask|show)s? <word>) (whether|if)']
  # A measured risk, a verdict on someone else's words, and people not yet won.
  - cues: ['(\d+|percent) chance (of|that)', '(message|wording|text|label|copy|error) is (<degree> )?unclear',
           'potential (customers?|users?|clients?|buyers?)', '\w+est possible']

# These narrow a claim without doubting it.
softeners:
  - cues:
      [often, oftentimes, typically, generally, usually, sometimes, occasionally, frequently, commonly, normally,
       mostly, largely, mainly, partly, partially, somewhat, roughly, approximately, rarely, seldom, relatively,
       in general, at times, as a rule, on average, on the whole, by and large, for the most part, more or less,
       in my experience, depending on, 'depends on (the )?(context|circumstances)', 'to (some|a certain|an) (extent|degree)',
       'in (some|many|most|certain) (cases|situations|ways|contexts|circumstances)', 'for (some|many|most) people',
       'not (always|all|every|everyone|entirely|completely|quite)', '(almost|nearly) (always|never|all|every)',
       '(more|further) (research|study|evidence) is (needed|required)']
    not_after: [how]
  - cues: [sort of, kind of]
    after: [<be>, <pronoun>]
  - cues: [can] # "Cities can cause loneliness" says that they sometimes do.
    not_after: [i, you, we, <article>]
    before:
      - '(<degree> |indeed |often )?(be|cause|lead|contribute|result|vary|help|improve|foster|signal|affect|make)'
      - '(<degree> |indeed |often )?(bring|build|provide|increase|reduce|promote|indicate|mean|create|enhance)'
      - '(<degree> |indeed |often )?(arise|happen|occur|influence|encourage|cultivate|broaden|expand|teach|drive)'

# Overstatement. Denied or softened ("not always", "almost never"), the same words qualify instead.
absolutes:
  - cues:
      [<sure>, always, never, invariably, inevitably, obviously, universally, categorically, unequivocally,
       irrefutably, conclusively, definitively, undeniable, indisputable, unquestionable, irrefutable, guaranteed,
       impossible, 'for (sure|certain)', 'with (<word> )?certainty', 'without (a |any )?(doubt|question|exception|fail)',
       'beyond (a |any |all )?(doubt|question|dispute)', 'no (doubt|question that|exceptions?)',
       'in (every|all) cases?', 'every (single )?time', 'everyone knows', '(100|completely|totally) (percent )?(sure|certain|true)']
    not_after:
      ['<not>( <degree>)?( be| been| mean| entirely)?', almost, nearly, virtually,
       '(not|hard to|difficult to|impossible to|unable to|no one|nobody)( can)? <find_out>s?( <word>)?',
       'not (think|believe|sure|mean)( <word>){1,4}']
    not_before: ['to <find_out>', mind]
  - cues: [certain]
    after: ['(am|is|are|s)']
    before: [that, <end>, <pronoun>]

# Denial. Emphasis ("not only", "no doubt") and doubt ("not sure") deny nothing.
negations:
  - cues: [not]
    not_after: [whether or, 'whether( <word>){1,8} or', '(may|might|it) or( may| might)?', if, why, but]
    not_before:
      - '(only|just|merely|simply|always|necessarily|least|to mention|surprisingly|uncommon|mistaken)'
      - '(<degree> ){0,2}(be |been )?(<degree> )?<known>(?! (of|as|for) )'
      - '(<degree> )?(know|say|tell|confirm|verify|determine|recall|remember) (<end>|if|whether|for|who|why|how|with|that)'
      - '(agree (on|about|whether)|doubt|deny|worry|help but)'
      - '(<degree> )?<ruled_out>'
  - cues: ['no']
    not_before:
      [',', '\. \d+', '(doubt|question|wonder|matter|idea|problem|worries|exceptions?|one knows|denying)',
       'way (to know|of knowing|to tell)', '(less|more|fewer) than']
  - cues: [never, neither, nor, none, nobody, nothing, nowhere, nope]
    not_before: [but, mind, knows, other than, short of, the less]
  - cues: ['false', untrue, incorrect, a myth]
    after: ['(it|that|this|claim|statement|proposition) (is|s|was)( <degree>)?']

modals:
  weak:
    - *may
    - *might
    - *could
    - cues: [can]
      not_after: [i, <article>, '(tin|trash|garbage|watering|soda|paint|oil|beer|empty)']
      not_before: [<not_a_verb>, <pronoun>, <preposition>, not]
    - cues: [maybe, perhaps, conceivably, potentially, 'possible that']
    - cues: [possibly]
      not_after: ['(can|could) not']
  medium:
    - cues: [should, would, ought]
      not_before: [<pronoun>, like, love, 'say ,']
    - cues: [probably, probable, likely, unlikely, presumably]
  strong:
    - cues: [must, shall, will]
      not_after: [<article>, '(free|good|ill|own|at|of|named|called)']
      not_before: [<not_a_verb>, <pronoun>, and, to]
    - cues: ['(have|has|had) to', can not be, bound to]
      not_after: [not]
    - cues: [<sure>]
      not_after: [<not>]
