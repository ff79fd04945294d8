# What the proposition checks know of English. Phrases match in any inflection.
#
# In a relation, "subject PHRASE object" holds for `says` and `loosely`, and "object PHRASE subject" for
# `converse`. A case's predicate takes the first relation that says it, or failing that has it as a converse.
# A loose phrase has other meanings too, so it is never evidence of another value.
# A predicate that is not listed is a relation of its own.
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
    says: [has colour, colour of, coloured]
    values: [red, orange, yellow, green, blue, purple, pink, brown, black, white, grey]
    one_object: true

  left: {says: [left of], converse: [right of]}
  above: {says: [above, on top of, higher than], loosely: [over], converse: [below, under, beneath, underneath, lower than]}
  inside: {says: [inside, inside of, within, contained in], loosely: [in], converse: [contains, holds]}
  behind: {says: [behind, at the back of], converse: [in front of]}
  beside: {says: [next to, beside, adjacent to, alongside], symmetric: true}
  near: {says: [near, close to, next to, beside], symmetric: true}
  borders: {says: [borders, adjoins, neighbour of], symmetric: true}
  north: {says: [north of], converse: [south of]}
  east: {says: [east of], converse: [west of]}
  before: {says: [before, earlier than, precedes], converse: [after, later than, follows]}

  taller: {says: [taller than], converse: [shorter than]}
  longer: {says: [longer than], converse: [shorter than]}
  shorter: {says: [shorter than], converse: [taller than, longer than]}
  older: {says: [older than, predates], converse: [younger than, newer than]}
  heavier: {says: [heavier than, outweighs, weighs more than], converse: [lighter than, weighs less than]}
  faster: {says: [faster than, quicker than, outpaces], converse: [slower than]}
  hotter: {says: [hotter than, warmer than], converse: [colder than, cooler than]}
  deeper: {says: [deeper than], converse: [shallower than]}
  larger: {says: [larger than, bigger than], converse: [smaller than]}

  # "be" stands for a bare "is" between two terms.
  same: {says: [same as, equals, equal to, identical to], loosely: [be], symmetric: true}
  similar: {says: [similar to, resembles], symmetric: true}
  kind: {says: [kind of, type of, sort of, species of, form of, instance of, example of, classified as], loosely: [be]}
  part: {says: [part of, component of, piece of, portion of], loosely: [belongs to], converse: [includes, has]}
  has: {says: [has, possesses], loosely: [owns]}
  owns: {says: [owns, owner of, possesses], loosely: [has], converse: [belongs to, property of], one_subject: true}
  lives: {says: [lives in, resides in, resident of], converse: [home of, home to]}
  wrote: {says: [wrote, author of]}
  lacks: {says: [lacks, is missing]}

  causes:
    says: [causes, leads to, results in, produces, creates, generates, brings about, gives rise to, triggers]
    loosely: [contributes to]
    converse: [results from, arises from, comes from, stems from, due to]
  improves: {says: [improves, enhances, boosts, strengthens], loosely: [helps, aids, benefits]}
  builds: {says: [builds, develops, fosters, cultivates]}
  reduces: {says: [reduces, lowers, lessens, decreases, eases, relieves, alleviates]}
  harms: {says: [harms, damages, hurts, impairs, disrupts]}
  reveals: {says: [reveals, uncovers, unveils, exposes]}
  drives: {says: [drives, fuels, spurs]}
  hides: {says: [hides, conceals, obscures]}
  signals: {says: [signals, signifies, sign of], loosely: [indicates]}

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
   met: meet, drew: draw, drawn: draw, stole: steal, stolen: steal, spoke: speak, spoken: speak}

articles: [a, an, the]
copulas: [is, are, was, were, be, been, being, am]
auxiliaries: [do, does, did, may, might, can, could, must, should, will, would, not, never, 'no']
prepositions: [of, to, than, in, 'on', at, by, with, for, from, as, into, about, under, through]
# After a verb these leave open who acts: "memory improves with sleep".
oblique: [with, in, from, under, through, due, during, after]
pronouns:
  [i, we, you, it, he, she, they, him, her, them, his, its, their, who, which, this, these, both, each, other,
   one, another, former, latter, someone, somebody, nobody, everyone]
fillers: [indeed, also, still, just, perhaps, maybe, well, in, fact, some, too, 'yes', now, often, always]
conjunctions:
  [and, but, so, because, since, while, whereas, although, though, yet, that, whether, if, when, then, therefore,
   thus, hence, who, which, making, meaning]
list_joints: [',', and, so, therefore, thus, hence]

# Patterns just before and just after a statement that deny it.
denied_after: ['(not true|not the case|not correct|false|untrue|incorrect|wrong|a myth|deny)( to say)?( that)?', 'no', neither]
denied_before: ['(, (which|that|but that|but this) )?(is|was) (false|untrue|incorrect|wrong|not true)']
