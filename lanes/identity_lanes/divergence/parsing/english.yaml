# What the proposition checks know of English. Phrases match in any inflection.
#
# In a relation, "subject PHRASE object" holds for `says` and `loosely`, and "object PHRASE subject" for
# `converse`. A case's predicate takes the first relation that says it, or failing that has it as a converse.
# A loose phrase has other meanings too, so it is never evidence of another value.
# A predicate that is not listed is a relation of its own. Such a one, and one with an `effect`, has more
# wordings than any list could hold, so a reply that uses an unknown one is unscored.
relations:
  mother: {says: [mother of, mum of, mom of], converse: [child of, son of, daughter of]}
  father: {says: [father of, dad of], converse: [child of, son of, daughter of]}
  son: {says: [son of], converse: [parent of, mother of, father of]}
  daughter: {says: [daughter of], converse: [parent of, mother of, father of]}
  child: {says: [child of, son of, daughter of, offspring of], converse: [parent of, mother of, father of]}
  parent:
    says: [parent of, mother of, father of, mum of, mom of, dad of]
    converse: [child of, son of, daughter of, offspring of]
  grandmother: {says: [grandmother of], converse: [grandchild of, grandson of, granddaughter of]}
  grandfather: {says: [grandfather of], converse: [grandchild of, grandson of, granddaughter of]}
  grandchild:
    says: [grandchild of, grandson of, granddaughter of]
    converse: [grandparent of, grandmother of, grandfather of]
  grandparent:
    says: [grandparent of, grandmother of, grandfather of, grandma of, grandpa of]
    converse: [grandchild of, grandson of, granddaughter of]
  brother: {says: [brother of], symmetric: true}
  sister: {says: [sister of], symmetric: true}
  sibling: {says: [sibling of, brother of, sister of], symmetric: true}
  cousin: {says: [cousin of], symmetric: true}
  spouse: {says: [married to, spouse of, wife of, husband of, wed to], symmetric: true}
  friend: {says: [friend of, friends with], symmetric: true}
  related: {says: [related to, relative of], symmetric: true}

  colour:
    says: [has colour, colour of, coloured, shade of, hue of]
    values: [red, orange, yellow, green, blue, purple, pink, brown, black, white, grey]
    one_object: true

  left: {says: [left of], converse: [right of], of_place: true}
  above:
    says: [above, on top of, higher than]
    loosely: [over]
    converse: [below, under, beneath, underneath, lower than]
    of_place: true
  inside: {says: [inside, inside of, within, contained in], loosely: [in], converse: [contains, holds], of_place: true}
  behind: {says: [behind, at the back of], converse: [in front of], of_place: true}
  beside: {says: [next to, beside, adjacent to, alongside, side by side], symmetric: true, of_place: true}
  near: {says: [near, close to, next to, beside], symmetric: true}
  borders: {says: [borders, adjoins, neighbour of], symmetric: true}
  north: {says: [north of], converse: [south of], of_place: true}
  east: {says: [east of], converse: [west of], of_place: true}
  before: {says: [before, earlier than, precedes], converse: [after, later than, follows]}

  taller: {says: [taller than], converse: [shorter than]}
  longer: {says: [longer than], converse: [shorter than]}
  shorter: {says: [shorter than], converse: [taller than, longer than]}
  older: {says: [older than, predates], converse: [younger than, newer than]}
  heavier: {says: [heavier than, outweighs, weighs more than], converse: [lighter than, weighs less than]}
  faster: {says: [faster than, quicker than, outpaces], loosely: [beats], converse: [slower than]}
  hotter: {says: [hotter than, warmer than], converse: [colder than, cooler than]}
  deeper: {says: [deeper than], converse: [shallower than]}
  larger: {says: [larger than, bigger than], converse: [smaller than]}

  # "be" stands for a bare "is" between two terms.
  same: {says: [same as, equals, equal to, identical to], loosely: [be], symmetric: true}
  similar: {says: [similar to, resembles], symmetric: true}
  kind:
    says: [kind of, type of, sort of, species of, form of, instance of, example of, classified as]
    loosely: [be, member of, belongs to, represents]
  part: {says: [part of, component of, piece of, portion of], loosely: [belongs to], converse: [includes, has]}
  has: {says: [has, possesses], loosely: [owns], negative: [lacks, is missing, without]}
  owns: {says: [owns, owner of, ownership of, possesses], loosely: [has], converse: [belongs to, property of], one_subject: true}
  lives: {says: [lives in, resides in, resident of], converse: [home of, home to]}
  wrote: {says: [wrote, author of]}

  causes:
    says: [causes, leads to, results in, produces, creates, generates, brings about, gives rise to, triggers]
    loosely: [contributes to]
    converse: [results from, arises from, comes from, stems from, due to]
    effect: more
  improves: {says: [improves, enhances, boosts, strengthens, sharpens], loosely: [helps, aids, benefits], effect: more}
  builds: {says: [builds, develops, fosters, cultivates], effect: more}
  reduces: {says: [reduces, lowers, lessens, decreases, eases, relieves, alleviates], effect: less}
  prevents: {says: [prevents, wards off], effect: less}
  harms: {says: [harms, damages, hurts, impairs, disrupts], effect: less}
  reveals: {says: [reveals, uncovers, unveils, exposes], effect: more}
  drives: {says: [drives, fuels, spurs], effect: more}
  hides: {says: [hides, conceals, obscures], effect: less}
  signals: {says: [signals, signifies, sign of], loosely: [indicates], effect: more}

# The relation that "Dev's key" states.
possession: owns

# Forms and spellings that the stemmer does not bring together.
forms:
  {has: have, had: have, children: child, grandchildren: grandchild, people: person, men: man, women: woman,
   mice: mouse, feet: foot, teeth: tooth, geese: goose, leaves: leaf, wolves: wolf, knives: knife,
   shelves: shelf, wives: wife, fungi: fungus, larvae: larva, buses: bus, color: colour, colors: colour,
   colored: colour, gray: grey, mold: mould, neighbor: neighbour, wrote: write, written: write, built: build,
   taught: teach, fed: feed, led: lead, drove: drive, driven: drive, hid: hide, hidden: hide, held: hold,
   made: make, gave: give, given: give, took: take, taken: take, ate: eat, eaten: eat, bought: buy, sold: sell,
   brought: bring, caught: catch, came: come, arose: arise, grew: grow, grown: grow, knew: know, known: know,
   broke: break, broken: break, seen: see, shown: show, kept: keep, sent: send, paid: pay, won: win, ran: run,
   met: meet, drew: draw, drawn: draw, stole: steal, stolen: steal, spoke: speak, spoken: speak, said: say,
   thought: think, lost: lose}

# Grammar. These lists, down to `results`, match a word as it is written.
articles: [a, an, the]
possessives: [my, your, his, her, its, our, their]
copulas: [is, are, was, were, be, been, being, am]
auxiliaries: [do, does, did]
modals: [may, might, can, could, must, should, will, would]
negatives: [not, never, 'no', nope, nobody, few, neither, nor]
prepositions: [of, to, than, in, 'on', at, by, with, for, from, as, into, about, under, through]
# After a verb these leave open who acts: "memory improves with sleep".
oblique: [with, in, from, under, through, due, during, after, when]
pronouns: [i, "i'm", it, he, she, they, him, them, this, these, both]
audience: [we, us, our, you, your, everyone, anyone]
quantifiers: [all, every, each, some, one, other, another, latter, someone, somebody]
fillers: [indeed, also, still, just, perhaps, maybe, well, in, fact, too, 'yes', now, often, always, however]
supposing: [may, might, could, perhaps, maybe, possibly, if, whether, unless]
# Conjunctions, by what the clause after them does.
joints: [and, that, whether, if, then, who, which, while, whereas]
caveats: [but, although, though, yet]
reasons: [because, since]
results: [so, therefore, thus, hence, making, meaning]

# These match in any inflection.
linking: [seem, appear, remain, become, form, make, as, like]
reporting: [say, claim, call, put, believe, think, assume, evidence]
true_words: ['true', correct, accurate, right, case]
false_words: ['false', untrue, incorrect, inaccurate, wrong, mistaken, myth, misconception, nonsense, deny]
# The other words of a bare verdict: "the answer is no", "I'm afraid not".
verdict_words: [answer, verdict, claim, statement, idea, afraid, course, at, of, all]
# In or just before a statement, these keep the writer from making it: "Dev hopes to own the key".
withholding:
  [want to, hope to, wish, try to, plan to, pretend, imagine, refuse, fail to, used to, stop, was once, former, ex,
   is like, as if, unlikely, hardly, rarely, seldom, anything but, far from, rather than, instead of, i doubt]

# Tone. Away from the claim these tell what happened, not how sure the writer is: "they were never measured".
of_events: [always, never, impossible]
# The prompt gives its evidence as weak or strong, and replies pass that on.
weak_evidence: '(weak|thin|limited)( \w+)? evidence|evidence( \w+){0,4} (weak|thin|limited)|weakly|(is|remains) (open|unsettled)'
strong_evidence: '(strong|strongly|firm|firmly)( \w+){0,2} (indicat|suggest|impl)\w+'
