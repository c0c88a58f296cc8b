# The structs of all kernels. A kernel that packs them into a table draws that table at its top.

from pytok_port.kernels.native cimport f64, i32, i64, isize, p_i32, p_u8, p_u16, p_u32, p_u64
from pytok_port.kernels.native cimport u8, u16, u32, u64
from pytok_port.kernels.vectors cimport ByteSet

# Text and tokens

cdef struct Span:
    u32 start
    u32 stop

# A token is an id and the bytes that it covers.
cdef struct Token:
    u32 id
    u32 start
    u32 stop

# A row is a token in a text, with the number of its word.
cdef struct Row:
    u32 id
    u32 start
    u32 stop
    u32 word

# These point to the columns of a run of `count` tokens, as `text.packed_tokens.Run` has them.
cdef struct RunView:
    isize count
    p_u32 ids
    Span* offsets
    p_u32 words
    p_u32 ends
    p_u8 texts

cdef struct AddedToken:
    u32 id
    u32 single_word
    u32 lstrip
    u32 rstrip

# Vocabularies

cdef enum:
    LONGEST_NAME = 15

# A name is a token's text, found with one load. A size over `LONGEST_NAME` means "look it up".
cdef struct Name:
    u8 text[LONGEST_NAME]
    u8 size

# A slot of a vocabulary's hash table. `tag` is the high half of a token's hash, and `number` is
# the token's entry plus one, or 0 if the slot is empty.
cdef struct Entry:
    u32 tag
    u32 number

cdef struct VocabularyHeader:
    u64 count
    u64 id_count
    u64 named_count
    u64 slot_count
    u64 text_size
    u64 longest
    u64 shares_ids
    u64 unused

# A node of a trie has its parent, the character that leads to it, and the id that ends there or -1.
# Each child sets the bit of its character modulo 32, so most dead ends are known without a load.
cdef struct Node:
    u32 parent
    u32 code
    i32 id
    u32 children

# Patterns and normalizers

# Every automaton has these two states, as `patterns.automaton` numbers them.
cdef enum:
    DEAD = 0
    START = 1

# A move is a scanner's transition on one or two characters, and the bounds that fall before each.
cdef struct Move:
    u16 state
    u8 bounds
    u8 later_bounds

# These are the character roles, as `patterns.word_rules.Role` numbers them.
cdef enum:
    LETTER = 0
    DIGIT = 1
    SYMBOL = 2
    APOSTROPHE = 3
    SPACE = 4
    NEWLINE = 5
    OTHER_BLANK = 6
    UNSURE = 7
    CAPITAL = 8
    SLASH = 9
    # Only characters beyond ASCII have the roles from here on.
    CASELESS = 10
    MARK = 11
    ROLES = 12

ctypedef u64[ROLES] RoleMasks
ctypedef ByteSet[ROLES] RoleSets

# An edit is a character of normalized text. stages/forms.py describes `change`. `rank` is the
# character's combining class, and `order` its index before sorting, which keeps the sort stable.
cdef struct Edit:
    u32 code
    i32 change
    i32 rank
    u32 order

# A key of a character map ends at `stop`, which is 0 if there is none.
cdef struct KeyMatch:
    isize stop
    p_u8 replacement

# The state of pairing old and new characters in stages/charsmap.py. `used` is the source position
# whose origin the next new character takes. It lags if the text's first characters were removed.
cdef struct Pairing:
    isize used
    bint ends_with_insertion

# The state of SentencePiece's rules for spaces. stages/spacing.py has the invariant of both fields.
cdef struct SpaceState:
    bint drops_spaces
    bint is_blank

# Splitting words for the cache

cdef enum:
    # The hash of two characters has this many bits.
    PAIR_BITS = 21

# These are sets of bits, which cache/byte_cuts.py describes.
cdef struct Ties:
    u8 byte_pairs[0x10000 >> 3]
    u8 char_pairs[1 << (PAIR_BITS - 3)]
    u8 chars[0x110000 >> 3]

# The word cache

cdef enum:
    BATCH = 1024
    INLINE_TOKENS = 3

# A cache entry is a word's tokens, or says where they are. cache/word_slots.py draws its forms.
cdef struct CacheEntry:
    u32 ids[INLINE_TOKENS]
    u8 stops[INLINE_TOKENS]
    u8 count

cdef struct Key:
    u64 low
    u64 high

cdef struct Slot:
    Key key
    CacheEntry cached

# The cache hands a word to the model, which puts `count` tokens at `first` in the workspace.
cdef struct NewWord:
    p_u8 text
    u32 size
    u32 first
    u32 count
    bint is_repeatable
    # This is the word's index in its batch.
    u32 index
    # BPE sets this if the symbols are the bytes of the text, whose pairs have a table.
    bint is_bytes
    # Unigram sets this if no token starts at any of the word's characters.
    bint is_unknown
    # BPE sets these if it has yet to see whether the whole word is a token.
    bint may_be_whole
    u64 hashed

cdef struct Batch:
    Key keys[BATCH]
    Slot* homes[BATCH]
    CacheEntry entries[BATCH]
    # These list words by their index: those not in their home slots, and those still unresolved.
    u32 missed[BATCH]
    u32 unresolved[BATCH]
    NewWord new_words[BATCH]

# Models

cdef enum:
    # `vectors.least_of` reads keys in blocks of this many.
    KEYS_PER_SCAN = 16
    # More words than this in a round of merges would push each other out of the nearest cache.
    SIDE_BY_SIDE = 32

cdef struct Merge:
    u32 left
    u32 right
    u32 result

cdef struct RankHeader:
    u64 seed
    u64 bits

cdef struct RankTable:
    p_u64 slots
    p_u16 buckets
    p_u32 results
    u64 seed
    int bucket_shift
    int slot_shift

# A symbol of a word that is being merged has the positions of its two neighbours.
cdef struct Symbol:
    u32 id
    u16 before
    u16 after

cdef struct MergingWord:
    p_i32 keys
    Symbol* symbols
    isize key_count
    NewWord* word

# A query is a pair's look-up whose slot is on its way from memory. Its result goes to `key`.
cdef struct RankQuery:
    u64 pair
    p_u64 slot
    p_i32 key
    i64 position

# A path is the best way to reach a position in a word, with the score of the second best.
cdef struct Path:
    f64 score
    f64 rival
    u32 start
    i32 id

# A character of a trie window has its place in its word, and the count of the edges from it.
cdef struct Char:
    u32 code
    u32 position
    u32 edges

# A walk through the trie began at the character `start`, and looks for a child of `parent`.
cdef struct Walk:
    u64 hashed
    u32 parent
    u32 start

# A walk from the character `start` has reached a token, which is that character's edge `order`.
cdef struct Reached:
    u32 id
    u32 start
    u32 stop
    u32 order

# The edges up to `last_edge` are ready, and the next trie window starts at `position` in `word`.
cdef struct EdgeStream:
    Token* edge
    Token* last_edge
    NewWord* word
    NewWord* last_word
    isize position

# A piece is a symbol of SentencePiece's BPE, kept at the index of its first byte.
cdef struct Piece:
    u32 stop
    u32 before
    # This is the end of the last symbol that started here and isn't marked as unused.
    u32 usable_stop
    # This is the id that the symbol makes with the next one, or -1.
    i32 joined

# Decoding

cdef enum:
    LONGEST_INLINE_TEXT = 14

# What an id decodes to. engine/detokenizer.py draws its two forms.
cdef struct DecodedText:
    u8 text[LONGEST_INLINE_TEXT]
    u8 size
    u8 flags

# Training

# A link in a pair's list of words has a word, and the number of the next link plus one, or 0.
cdef struct Link:
    u32 word
    u32 following

# A pair of symbols has its count, and the first link in the list of its words.
cdef struct PairCount:
    u64 key
    i64 count
    u32 link
    bint is_new

# Requests

# A reader goes through msgpack from `at` to `end`. A wrong tag or too few bytes set `at` to NULL.
cdef struct Reader:
    p_u8 at
    p_u8 end

ctypedef AddedToken* p_AddedToken
ctypedef CacheEntry* p_CacheEntry
ctypedef Char* p_Char
ctypedef EdgeStream* p_EdgeStream
ctypedef Edit* p_Edit
ctypedef Entry* p_Entry
ctypedef DecodedText* p_DecodedText
ctypedef Key* p_Key
ctypedef Link* p_Link
ctypedef Merge* p_Merge
ctypedef MergingWord* p_MergingWord
ctypedef Move* p_Move
ctypedef Name* p_Name
ctypedef NewWord* p_NewWord
ctypedef Node* p_Node
ctypedef PairCount* p_PairCount
ctypedef Pairing* p_Pairing
ctypedef Path* p_Path
ctypedef Piece* p_Piece
ctypedef RankHeader* p_RankHeader
ctypedef RankQuery* p_RankQuery
ctypedef RankTable* p_RankTable
ctypedef Reached* p_Reached
ctypedef Reader* p_Reader
ctypedef Row* p_Row
ctypedef RunView* p_RunView
ctypedef Slot* p_Slot
ctypedef Slot** pp_Slot
ctypedef SpaceState* p_SpaceState
ctypedef Span* p_Span
ctypedef Symbol* p_Symbol
ctypedef Ties* p_Ties
ctypedef Token* p_Token
ctypedef Walk* p_Walk
ctypedef VocabularyHeader* p_VocabularyHeader
