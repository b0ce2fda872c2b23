"""The tokenizer classes of `transformers` 4.57 whose ids kerastok reproduces, as data.

A class adds its own special tokens to a tokenizer.json, and may change its steps and template.
Classes that are not here run code of their own on each text, and are refused.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from kerastok.definition import Side


@dataclass(frozen=True)
class TokenizerClass:
    """`tokens` and `additional` are the special tokens of a folder that states none."""

    tokens: Mapping[str, str | None] = field(default_factory=dict)
    additional: tuple[str, ...] = ()
    always_added: tuple[str, ...] = ()  # after the additional tokens, stated or not
    mask_takes_space: bool = False
    padding_side: Side = "right"
    # What else its constructor changes; constructors.py has a function for each.
    change: Literal[
        "",
        "bert",
        "mpnet",
        "roberta",
        "bloom",
        "cohere",
        "llama",
        "neox",
        "mbart",
        "mbart50",
        "nllb",
    ] = ""
    # How it makes a tokenizer from other files than tokenizer.json; see converting.py.
    converter: Literal["", "bert", "gpt2", "roberta", "llama", "gemma", "t5"] = ""


def _tokens(**texts: str | None) -> dict[str, str | None]:
    return {f"{name}_token": text for name, text in texts.items()}


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_MBART = _words("""
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT
    lv_LV my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN
""")
_MBART_50 = _MBART + _words("""
    af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF
    pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI
""")
_NLLB = _words("""
    ace_Arab ace_Latn acm_Arab acq_Arab aeb_Arab afr_Latn ajp_Arab aka_Latn amh_Ethi apc_Arab
    arb_Arab ars_Arab ary_Arab arz_Arab asm_Beng ast_Latn awa_Deva ayr_Latn azb_Arab azj_Latn
    bak_Cyrl bam_Latn ban_Latn bel_Cyrl bem_Latn ben_Beng bho_Deva bjn_Arab bjn_Latn bod_Tibt
    bos_Latn bug_Latn bul_Cyrl cat_Latn ceb_Latn ces_Latn cjk_Latn ckb_Arab crh_Latn cym_Latn
    dan_Latn deu_Latn dik_Latn dyu_Latn dzo_Tibt ell_Grek eng_Latn epo_Latn est_Latn eus_Latn
    ewe_Latn fao_Latn pes_Arab fij_Latn fin_Latn fon_Latn fra_Latn fur_Latn fuv_Latn gla_Latn
    gle_Latn glg_Latn grn_Latn guj_Gujr hat_Latn hau_Latn heb_Hebr hin_Deva hne_Deva hrv_Latn
    hun_Latn hye_Armn ibo_Latn ilo_Latn ind_Latn isl_Latn ita_Latn jav_Latn jpn_Jpan kab_Latn
    kac_Latn kam_Latn kan_Knda kas_Arab kas_Deva kat_Geor knc_Arab knc_Latn kaz_Cyrl kbp_Latn
    kea_Latn khm_Khmr kik_Latn kin_Latn kir_Cyrl kmb_Latn kon_Latn kor_Hang kmr_Latn lao_Laoo
    lvs_Latn lij_Latn lim_Latn lin_Latn lit_Latn lmo_Latn ltg_Latn ltz_Latn lua_Latn lug_Latn
    luo_Latn lus_Latn mag_Deva mai_Deva mal_Mlym mar_Deva min_Latn mkd_Cyrl plt_Latn mlt_Latn
    mni_Beng khk_Cyrl mos_Latn mri_Latn zsm_Latn mya_Mymr nld_Latn nno_Latn nob_Latn npi_Deva
    nso_Latn nus_Latn nya_Latn oci_Latn gaz_Latn ory_Orya pag_Latn pan_Guru pap_Latn pol_Latn
    por_Latn prs_Arab pbt_Arab quy_Latn ron_Latn run_Latn rus_Cyrl sag_Latn san_Deva sat_Beng
    scn_Latn shn_Mymr sin_Sinh slk_Latn slv_Latn smo_Latn sna_Latn snd_Arab som_Latn sot_Latn
    spa_Latn als_Latn srd_Latn srp_Cyrl ssw_Latn sun_Latn swe_Latn swh_Latn szl_Latn tam_Taml
    tat_Cyrl tel_Telu tgk_Cyrl tgl_Latn tha_Thai tir_Ethi taq_Latn taq_Tfng tpi_Latn tsn_Latn
    tso_Latn tuk_Latn tum_Latn tur_Latn twi_Latn tzm_Tfng uig_Arab ukr_Cyrl umb_Latn urd_Arab
    uzn_Latn vec_Latn vie_Latn war_Latn wol_Latn xho_Latn ydd_Hebr yor_Latn yue_Hant zho_Hans
    zho_Hant zul_Latn
""")

_END = "<|endoftext|>"
_BRACKETS = _tokens(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_ANGLES = _tokens(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>")
_FAIRSEQ = _ANGLES | _tokens(sep="</s>", cls="<s>", mask="<mask>")
_XLNET = _FAIRSEQ | _tokens(sep="<sep>", cls="<cls>")
_FNET = _BRACKETS | _tokens(unk="<unk>", pad="<pad>")
_CLS_AND_SEP = _tokens(bos="[CLS]", eos="[SEP]")

_BERT = TokenizerClass(_BRACKETS, change="bert", converter="bert")
_GPT2 = TokenizerClass(_tokens(bos=_END, eos=_END, unk=_END), converter="gpt2")
_XLM_R = TokenizerClass(_FAIRSEQ, mask_takes_space=True)
_ROBERTA = replace(_XLM_R, change="roberta", converter="roberta")
_T5 = TokenizerClass(_tokens(eos="</s>", unk="<unk>", pad="<pad>"), converter="t5")
_LLAMA = TokenizerClass(
    _tokens(bos="<s>", eos="</s>", unk="<unk>"), padding_side="left", change="llama"
)

# By the name before "Tokenizer" or "TokenizerFast", in lower case.
CLASSES: dict[str, TokenizerClass] = {
    "pretrained": TokenizerClass(),
    **dict.fromkeys(_words("bert convbert distilbert electra layoutlm lxmert mobilebert"), _BERT),
    **dict.fromkeys(_words("realm retribert squeezebert"), _BERT),
    **dict.fromkeys(_words("dprcontextencoder dprquestionencoder"), _BERT),
    **dict.fromkeys(_words("bart led longformer mvp roberta"), _ROBERTA),
    **dict.fromkeys(_words("barthez xlmroberta"), _XLM_R),
    **dict.fromkeys(_words("mt5 t5"), _T5),
    **dict.fromkeys(_words("albert rembert"), replace(_XLM_R, tokens=_FNET | _CLS_AND_SEP)),
    **dict.fromkeys(_words("deberta debertav2"), TokenizerClass(_BRACKETS | _CLS_AND_SEP)),
    **dict.fromkeys(_words("codegen whisper"), TokenizerClass(_GPT2.tokens)),
    "bigbird": replace(_XLM_R, tokens=_FNET | _ANGLES),
    "blenderbot": replace(_ROBERTA, converter=""),
    "bloom": TokenizerClass(_ANGLES, change="bloom"),
    "camembert": replace(_XLM_R, additional=_words("<s>NOTUSED </s>NOTUSED <unk>NOTUSED")),
    "clip": TokenizerClass(_tokens(bos="<|startoftext|>", eos=_END, unk=_END, pad=_END)),
    "codellama": replace(_LLAMA, always_added=_words("▁<PRE> ▁<MID> ▁<SUF> ▁<EOT>")),
    "cohere": replace(
        _LLAMA,
        tokens=_tokens(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>"),
        change="cohere",
    ),
    "fnet": replace(_XLM_R, tokens=_FNET),
    "funnel": TokenizerClass(_XLNET, change="bert"),
    "gemma": replace(_LLAMA, tokens=_ANGLES | _tokens(bos="<bos>", eos="<eos>"), converter="gemma"),
    "gpt2": _GPT2,
    "gptneox": TokenizerClass(_tokens(bos=_END, eos=_END, unk=_END, pad=None), change="neox"),
    "herbert": TokenizerClass(_FAIRSEQ | _tokens(bos=None, eos=None)),
    "llama": replace(_LLAMA, converter="llama"),
    "mbart": replace(_XLM_R, always_added=_MBART, change="mbart"),
    "mbart50": replace(
        _XLM_R, tokens=_FAIRSEQ | _tokens(bos=None), always_added=_MBART_50, change="mbart50"
    ),
    "mpnet": replace(_XLM_R, tokens=_FAIRSEQ | _tokens(unk="[UNK]"), change="mpnet"),
    "nllb": replace(_XLM_R, additional=_NLLB, change="nllb"),
    "nougat": TokenizerClass(_ANGLES),
    "openaigpt": TokenizerClass(_tokens(unk="<unk>")),
    "pegasus": TokenizerClass({**_T5.tokens, "mask_token": "<mask_2>"}),
    "qwen2": TokenizerClass(_tokens(eos=_END, unk=_END, pad=_END)),
    "reformer": TokenizerClass(_tokens(eos="</s>", unk="<unk>")),
    "splinter": TokenizerClass(_BRACKETS, additional=("[QUESTION]",), change="mpnet"),
    "xglm": TokenizerClass(
        _FAIRSEQ | _tokens(mask=None), always_added=tuple(f"<madeupword{n}>" for n in range(7))
    ),
    "xlnet": replace(_XLM_R, tokens=_XLNET, additional=("<eop>", "<eod>"), padding_side="left"),
}

# For a folder that names only its model's type. A type with its class's own name isn't listed.
_MODEL_TYPES = {
    "albert": "nystromformer yoso",
    "bert": """align bark blip bros chinese_clip ernie git grounding-dino megatron-bert
        mm-grounding-dino nezha qdqbert tvp vilt visual_bert""",
    "clip": "aimv2 clipseg groupvit omdet-turbo oneformer owlv2 owlvit xclip",
    "codegen": "phi",
    "cohere": "aya_vision cohere2",
    "dprquestionencoder": "dpr",
    "gemma": """gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma shieldgemma2 siglip2
        t5gemma""",
    "gpt2": """blip-2 dbrx emu3 exaone4 flex_olmo gpt_bigcode gpt_neo gptj instructblip
        instructblipvideo minimax olmo3 opt starcoder2""",
    "gptneox": "falcon_mamba mamba mamba2 mpt olmo olmo2 olmoe rwkv stablelm xlstm",
    "llama": """arcee aria chameleon colpali deepseek_v2 deepseek_v3 deepseek_vl deepseek_vl_hybrid
        diffllama ernie4_5 ernie4_5_moe idefics idefics2 idefics3 jamba janus jetmoe llama4
        llama4_text llava llava_next llava_next_video llava_onevision ministral mistral mistral3
        mixtral mllama paligemma persimmon phi3 phimoe video_llava vipllava zamba zamba2""",
    "nllb": "nllb-moe",
    "pegasus": "bigbird_pegasus pegasus_x",
    "pretrained": """bitnet blt csm falcon glm glm4 glm4_moe glm4v glm4v_moe gpt_oss helium
        kosmos-2.5 modernbert moonshine moshi nemotron pixtral smollm3 voxtral""",
    "qwen2": """colqwen2 internvl qwen2_5_omni qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3
        qwen3_moe qwen3_next qwen3_omni_moe qwen3_vl qwen3_vl_moe""",
    "roberta": "bridgetower clap data2vec-text ibert mega mra roberta-prelayernorm",
    "t5": "longt5 musicgen musicgen_melody pix2struct switch_transformers umt5",
    "xlmroberta": "kosmos-2 metaclip_2 xlm-roberta-xl xmod",
}


def of_model_type(model_type: str) -> str:
    """
    >>> of_model_type("mistral"), of_model_type("xlm-roberta")
    ('llama', 'xlmroberta')
    """
    listed = (name for name, types in _MODEL_TYPES.items() if model_type in types.split())
    return next(listed, model_type.replace("-", "").replace("_", ""))
